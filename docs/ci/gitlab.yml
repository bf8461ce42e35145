# Needs an image with tfstate-fix, and the variables STATES and BACKUP_DIR (a bucket URL).
# Secrets, if a patch needs any, go in the protected file variable VARIABLES, as in a .tfvars file.
stages: [plan, apply]

tfstate-fix-plan:
  stage: plan
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  script:
    - tfstate-fix plan $STATES --out plan.json --format markdown > report.md
  artifacts:
    when: always
    expose_as: tfstate-fix
    paths: [report.md, plan.json]

# Read the report of this pipeline, then start the job by hand.
tfstate-fix-apply:
  stage: apply
  needs: [tfstate-fix-plan]
  resource_group: tfstate-fix
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
      when: manual
  script:
    - tfstate-fix apply --plan plan.json --auto-approve --lock-timeout 5m --backup-dir "$BACKUP_DIR"
      --var-file "${VARIABLES:-/dev/null}"
