format_version = 1
migrations     = ["fixes"]
backup_dir     = "backups"

ignore {
  migration = "gke-leftover-exclusions"
  address   = "google_container_cluster.main"
  state     = "envs/prod/*"
  reason    = "Declared on purpose"
  expires   = "2030-01-01"
}
