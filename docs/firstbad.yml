# Copy this to .github/workflows/firstbad.yml. Set PACKAGE, and replace OWNER/firstbad@COMMIT three times.
name: firstbad

on:
  issues: { types: [opened, edited, labeled] }
  issue_comment: { types: [created] }
  workflow_call: # from firstbad-schedule.yml

permissions: {}

env:
  PACKAGE: your-package
  EVERY_ISSUE: "false"

jobs:
  admit:
    # This only spares a runner. Who may ask is decided by the step.
    if: >-
      (github.event_name != 'issue_comment' || contains(github.event.comment.body, '/firstbad'))
      && (github.event.action != 'labeled' || github.event.label.name == 'firstbad')
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions: { issues: read }
    outputs:
      admitted: ${{ steps.admit.outputs.admitted }}
    steps:
      - id: admit
        uses: OWNER/firstbad@COMMIT
        with:
          step: admit
          package: ${{ env.PACKAGE }}
          every-issue: ${{ env.EVERY_ISSUE }}
          token: ${{ github.token }}
      - if: steps.admit.outputs.admitted
        uses: actions/upload-artifact@v7
        with: { name: issues, path: "${{ runner.temp }}/issues", retention-days: 1 }

  # This job runs a stranger's script. Give it no permission, no secret and no cache.
  triage:
    needs: admit
    if: needs.admit.outputs.admitted
    runs-on: ubuntu-24.04
    timeout-minutes: 35
    permissions: {}
    concurrency:
      group: firstbad-triage-${{ github.event.issue.number }}
      cancel-in-progress: true
    steps:
      - uses: actions/download-artifact@v8
        with: { name: issues, path: "${{ runner.temp }}/issues" }
      - uses: OWNER/firstbad@COMMIT
        with:
          step: triage
          package: ${{ env.PACKAGE }}
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: answer
          path: |
            ${{ runner.temp }}/finding.json
            ${{ runner.temp }}/triage.log
          if-no-files-found: error

  post:
    needs: triage
    # A triage that met trouble fails, but may have answered other reports. Those that met it are left as they are.
    if: ${{ !cancelled() && (needs.triage.result == 'success' || needs.triage.result == 'failure') }}
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    permissions: { issues: write }
    concurrency: firstbad-post-${{ github.event.issue.number }}
    steps:
      - uses: actions/download-artifact@v8
        with: { name: answer, path: "${{ runner.temp }}/answer" }
      - uses: OWNER/firstbad@COMMIT
        with:
          step: post
          token: ${{ github.token }}
