# Copy this to .github/workflows/firstbad-schedule.yml, beside firstbad.yml. It checks old issues against new releases.
# GitHub disables a whole workflow that has a schedule after 60 days without activity in the repository.
# With the schedule in this file, new issues are still answered then.
name: firstbad schedule

on:
  schedule: [{ cron: "17 4 * * *" }]

permissions: {}

jobs:
  firstbad:
    # The most that a job of firstbad.yml may ask for. The one that runs scripts asks for nothing.
    permissions: { issues: write }
    uses: ./.github/workflows/firstbad.yml
