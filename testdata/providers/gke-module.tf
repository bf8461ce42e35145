variable "exclusions" { type = map(string) }

resource "google_container_cluster" "main" {
  name               = "main"
  location           = "europe-west1-c"
  initial_node_count = 1

  maintenance_policy {
    daily_maintenance_window { start_time = "04:30" }

    dynamic "maintenance_exclusion" {
      for_each = var.exclusions
      content {
        exclusion_name = maintenance_exclusion.key
        start_time     = "${maintenance_exclusion.value}-06-03T00:00:00Z"
        end_time       = "${maintenance_exclusion.value}-06-19T00:00:00Z"
      }
    }
  }
}
