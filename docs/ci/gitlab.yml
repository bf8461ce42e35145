# Needs the variables STATES and BACKUP_DIR (a bucket URL), and one of these:
# - TOOL_URL and TOOL_SHA256: the address and the checksum of a released binary, and an image with curl.
# - TOOL_GIT and TOOL_REV: the repository and the commit to build it from, and an image with Rust.
# - An image that has tfstate-fix.
# Secrets, if a patch needs any, go in the protected file variable VARIABLES, as in a .tfvars file.
stages: [plan, apply]

.tfstate-fix:
  before_script:
    - |
      tool=$(mktemp -d)
      if [ -n "${TOOL_URL:-}" ]; then
        curl --fail --silent --show-error --location --proto =https --retry 3 --create-dirs \
          --output "$tool/bin/tfstate-fix" "$TOOL_URL" || exit 1
        echo "$TOOL_SHA256  $tool/bin/tfstate-fix" | sha256sum -c - || exit 1
        chmod +x "$tool/bin/tfstate-fix"
      elif [ -n "${TOOL_GIT:-}" ]; then
        cargo install --locked --git "$TOOL_GIT" --rev "$TOOL_REV" --root "$tool" tfstate-fix || exit 1
      fi
      export PATH="$tool/bin:$PATH"

tfstate-fix-plan:
  extends: .tfstate-fix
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
  extends: .tfstate-fix
  stage: apply
  needs: [tfstate-fix-plan]
  resource_group: tfstate-fix
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
      when: manual
  script:
    - tfstate-fix apply --plan plan.json --auto-approve --lock-timeout 5m --backup-dir "$BACKUP_DIR"
      --var-file "${VARIABLES:-/dev/null}"
