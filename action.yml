name: firstbad
description: Answer a bug report with the releases on which it happens. docs/triage.md has the workflow.

inputs:
  step:
    description: admit, triage or post. Each needs a job of its own.
    required: true
  package:
    description: The package that the repository's issues are about. For admit and triage.
    default: ""
  every-issue:
    description: Whether to answer each new issue, though no maintainer asked.
    default: "false"
  time-limit:
    description: Seconds for the triage.
    default: "1500"
  # It has no default, so that the job which runs the script is never handed one.
  token:
    description: For admit and post. Never give it to triage.
    default: ""

outputs:
  admitted:
    description: Whether admit found an issue to answer.
    value: ${{ steps.admit.outputs.admitted }}

runs:
  using: composite
  steps:
    - name: Install firstbad
      shell: bash
      env:
        STEP: ${{ inputs.step }}
        HAS_TOKEN: ${{ inputs.token != '' }}
      run: |
        case "$STEP:$HAS_TOKEN" in
          admit:true | triage:false | post:true) ;;
          *) echo "Give step: admit or post with a token, or step: triage with none." >&2 && exit 2 ;;
        esac
        python3 -m venv "$RUNNER_TEMP/firstbad"
        "$RUNNER_TEMP/firstbad/bin/pip" install --quiet "$GITHUB_ACTION_PATH"

    - id: admit
      if: inputs.step == 'admit'
      shell: bash
      env:
        GITHUB_TOKEN: ${{ inputs.token }}
        PACKAGE: ${{ inputs.package }}
        EVERY_ISSUE: ${{ inputs.every-issue }}
      run: |
        flags=(--event "$GITHUB_EVENT_PATH" --package "$PACKAGE" -o "$RUNNER_TEMP/issues")
        if [[ $EVERY_ISSUE == true ]]; then flags+=(--every-issue); fi
        "$RUNNER_TEMP/firstbad/bin/firstbad" admit "${flags[@]}"
        if [[ -d $RUNNER_TEMP/issues ]]; then echo "admitted=true" >>"$GITHUB_OUTPUT"; fi

    - if: inputs.step == 'triage'
      shell: bash
      env:
        PACKAGE: ${{ inputs.package }}
        TIME_LIMIT: ${{ inputs.time-limit }}
      run: |
        sudo apt-get update -qq
        sudo apt-get install -y -qq bubblewrap
        sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
        cd "$RUNNER_TEMP"
        # The log quotes a stranger's output, and the runner obeys commands in what a step prints.
        status=0
        firstbad/bin/firstbad triage issues --package "$PACKAGE" --sandbox bubblewrap --time-limit "$TIME_LIMIT" \
          --json >finding.json 2>triage.log || status=$?
        # Status 3 means that no report has an answer, which is a result too.
        if [[ $status != 0 && $status != 3 ]]; then
          echo "firstbad exited with status $status. See triage.log in this run's artifacts." >&2
          exit "$status"
        fi

    - if: inputs.step == 'post'
      shell: bash
      env:
        GITHUB_TOKEN: ${{ inputs.token }}
      run: |
        if [[ ! -s $RUNNER_TEMP/answer/finding.json ]]; then
          echo "The triage left no finding, so there is nothing to post."
          exit 0
        fi
        "$RUNNER_TEMP/firstbad/bin/firstbad" post "$RUNNER_TEMP/answer/finding.json" --event "$GITHUB_EVENT_PATH"
