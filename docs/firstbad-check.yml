# Copy this to .github/workflows/firstbad-check.yml, and replace OWNER/firstbad@COMMIT.
# The job runs a stranger's code. Give it no permission, no secret and no cache.
name: firstbad check

on:
  pull_request:

# A private repository needs `contents: read` here, for the checkout.
permissions: {}

concurrency:
  group: firstbad-check-${{ github.ref }}
  cancel-in-progress: true

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 35
    steps:
      # The history and the tags tell which release the branch follows, and which commit made a patch's lines.
      - uses: actions/checkout@v7
        with: { fetch-depth: 0, persist-credentials: false }
      - uses: OWNER/firstbad@COMMIT
        with:
          step: check
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with: { name: check, path: "${{ runner.temp }}/check" }
