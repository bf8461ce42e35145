migration "gke-leftover-exclusions" {
  revision = 1
  summary  = "Expired maintenance exclusions are left on a cluster"
  effect   = "until-refresh"
  links    = ["https://github.com/hashicorp/terraform-provider-google/pull/10025"]

  why = <<-EOT
    google and google-beta 3.49.0 to 3.83.x send the live exclusions back on every update, so one that
    is deleted from the configuration stays on the cluster and returns with each refresh.
  EOT

  next = <<-EOT
    The patch does not remove an exclusion from the cluster. Upgrade ${provider.name} to 3.84.0 or later
    and apply with refresh on, or remove each one with gcloud.
  EOT

  commands = [[
    "gcloud", "container", "clusters", "update", try(coalesce(self.name), "NAME"),
    "--project", try(coalesce(self.project), "PROJECT"),
    "--location", try(coalesce(self.location), "LOCATION"),
    "--remove-maintenance-exclusion=${try(coalesce(it.exclusion_name), "EXCLUSION")}",
  ]]

  match {
    providers = ["hashicorp/google", "hashicorp/google-beta"]
    types     = ["google_container_cluster"]
    versions  = ">= 3.49.0, < 3.84.0"
  }

  # An exclusion that lasts until the end of support has an empty end_time, and has not expired.
  edit {
    at     = [maintenance_policy[*].maintenance_exclusion[*]]
    when   = try(timecmp(it.end_time, now) < 0, false)
    remove = true
  }

  suspect {
    because = "an expired exclusion is a leftover only if your configuration neither declares it nor covers it with ignore_changes; check that"
  }

  test "expired exclusions go, and the others stay" {
    encoding         = "both"
    now              = "2021-07-10T00:00:00Z"
    provider_version = "3.51.0"
    verdict          = "suspected"
    next_contains    = "gcloud container clusters update main --project demo --location eu '--remove-maintenance-exclusion=new year'"
    before = {
      name     = "main"
      project  = "demo"
      location = "eu"
      maintenance_policy = [{ maintenance_exclusion = [
        { exclusion_name = "new year", end_time = "2021-01-02T00:00:00Z" },
        { exclusion_name = "summer", end_time = "2021-07-19T00:00:00Z" },
      ] }]
    }
    after = {
      name               = "main"
      project            = "demo"
      location           = "eu"
      maintenance_policy = [{ maintenance_exclusion = [{ exclusion_name = "summer", end_time = "2021-07-19T00:00:00Z" }] }]
    }
  }

  test "an open-ended exclusion has not expired" {
    encoding = "both"
    before   = { maintenance_policy = [{ maintenance_exclusion = [{ exclusion_name = "freeze", end_time = "" }] }] }
  }

  test "a fixed provider rules it out" {
    provider_version = "3.84.0"
    before           = { maintenance_policy = [{ maintenance_exclusion = [{ exclusion_name = "old", end_time = "2021-01-02T00:00:00Z" }] }] }
  }
}
