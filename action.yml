name: firstbad
description: >-
  Answer a bug report with the releases on which it happens (docs/triage.md), or check a pull request against the last
  release (docs/release-gate.md).

inputs:
  step:
    description: admit, triage, post or check. Each needs a job of its own.
    required: true
  package:
    description: The package that the repository's issues are about. For admit and triage; check reads it from the checkout.
    default: ""
  every-issue:
    description: Whether to answer each new issue, though no maintainer asked.
    default: "false"
  time-limit:
    description: Seconds for the triage or the check.
    default: "1500"
  paths:
    description: For check, the tests and repros to run, one on each line. The default is the project's own tests.
    default: ""
  requirements:
    description: For check, further packages that the tests need, one on each line.
    default: ""
  # It has no default, so that the job which runs the script is never handed one.
  token:
    description: For admit and post. Never give it to triage or check.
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
          admit:true | triage:false | post:true | check:false) ;;
          *) echo "Give step: admit or post with a token, or step: triage or check with none." >&2 && exit 2 ;;
        esac
        # With -I, a venv.py in the checkout of a pull request is not run.
        python3 -I -m venv "$RUNNER_TEMP/firstbad"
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

    - name: Set up the sandbox
      if: inputs.step == 'triage' || inputs.step == 'check'
      shell: bash
      run: |
        sudo apt-get update -qq
        sudo apt-get install -y -qq bubblewrap
        sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0

    - if: inputs.step == 'triage'
      shell: bash
      env:
        PACKAGE: ${{ inputs.package }}
        TIME_LIMIT: ${{ inputs.time-limit }}
      run: |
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

    - if: inputs.step == 'check'
      shell: bash
      env:
        PACKAGE: ${{ inputs.package }}
        PATHS: ${{ inputs.paths }}
        REQUIREMENTS: ${{ inputs.requirements }}
        TIME_LIMIT: ${{ inputs.time-limit }}
      run: |
        case "$GITHUB_EVENT_NAME" in
          pull_request | merge_group | push | schedule | workflow_dispatch) ;;
          *) echo "This event may give secrets to a stranger's code. Run the check on pull_request." >&2 && exit 2 ;;
        esac
        if git config --get-regexp '^http\..*extraheader$' >/dev/null; then
          echo "The checkout still holds a token. Give actions/checkout persist-credentials: false." >&2 && exit 2
        fi
        out="$RUNNER_TEMP/check"
        mkdir -p "$out"
        flags=(--pull-request --sandbox bubblewrap --time-limit "$TIME_LIMIT" --json)
        flags+=(--markdown "$out/summary.md" --html "$out/report.html" --junit "$out/junit.xml")
        if [[ $PACKAGE ]]; then flags+=("--package=$PACKAGE"); fi
        while read -r line; do if [[ $line ]]; then flags+=("--with=$line"); fi; done <<<"$REQUIREMENTS"
        paths=()
        while read -r line; do if [[ $line ]]; then paths+=("$line"); fi; done <<<"$PATHS"
        if ((${#paths[@]})); then flags+=(-- "${paths[@]}"); fi
        # The log quotes a stranger's output, and the runner obeys commands in what a step prints.
        status=0
        "$RUNNER_TEMP/firstbad/bin/firstbad" qualify "${flags[@]}" >"$out/finding.json" 2>"$out/check.log" || status=$?
        if [[ -s $out/summary.md ]]; then
          cat "$out/summary.md" >>"$GITHUB_STEP_SUMMARY"
        else
          # Indented, the log's end is shown as code and never as markup.
          { printf 'The check did not finish:\n\n' && tail -c 2000 "$out/check.log" | tr '\r' '\n' | sed 's/^/    /'; } \
            >>"$GITHUB_STEP_SUMMARY"
        fi
        if [[ $status != 0 ]]; then echo "firstbad exited with status $status. See this job's summary." >&2; fi
        exit "$status"
