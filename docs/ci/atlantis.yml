# A workflow for the server's repos.yaml, with BACKUP_DIR (a bucket URL) in its environment.
# Add the released Linux binary to the server's image, with this line in its Dockerfile:
#   ADD --checksum=sha256:CHECKSUM --chmod=755 URL /usr/local/bin/tfstate-fix
# Or copy in a binary that you have built with `cargo install`.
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
