# A workflow for the server's repos.yaml, with BACKUP_DIR (a bucket URL) in its environment.
# Secrets, if a patch needs any, go in a .tfvars file on the server, which VARIABLES names.
# Give it a project of its own: a patch raises the serial, which makes a saved Terraform plan stale.
workflows:
  tfstate-fix:
    plan:
      steps:
        - init
        - run: tfstate-fix plan --workspace "$WORKSPACE" --format diff --out "$PLANFILE"
    apply:
      steps:
        - run: tfstate-fix apply --plan "$PLANFILE" --auto-approve --lock-timeout 5m --backup-dir "$BACKUP_DIR"
            --var-file "${VARIABLES:-/dev/null}"
