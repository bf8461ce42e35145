migration "gke-leftover-exclusions" {
  revision = 2
  summary  = "Maintenance exclusions are left on a cluster"
  effect   = "until-refresh"
  phase    = "values"
  symptom  = "A maintenance exclusion that you deleted keeps coming back"
  links    = ["https://github.com/hashicorp/terraform-provider-google/pull/10025"]

  why = <<-EOT
    google and google-beta 3.49.0 to 3.83.x send the live exclusions back on every update, so one that
    is deleted from the configuration stays on the cluster and returns with each refresh.
  EOT

  caution = <<-EOT
    The patch does not remove an exclusion from the cluster; the finding gives the gcloud command that does. One
    that is declared, or covered by ignore_changes, is ruled out. Without the configuration, an expired one is only
    suspected.
  EOT

  proven = <<-EOT
    With google 3.51.0 and a mock of GKE, leftovers in a dynamic block of a module are confirmed by the plan, and
    return on refresh until the mock's cluster is fixed. The gcloud command was not run.
  EOT

  next = <<-EOT
    The patch does not remove an exclusion from the cluster. Upgrade ${provider.name} to 3.84.0 or later
    and apply with refresh on, or remove each one with gcloud.%{if !local.has_expired}

    The exclusion ${local.name} has not expired: it is still in force.%{endif}
  EOT

  commands = [[
    "gcloud", "container", "clusters", "update", try(coalesce(self.name), "NAME"),
    "--project", try(coalesce(self.project), "PROJECT"),
    "--location", try(coalesce(self.location), "LOCATION"),
    "--remove-maintenance-exclusion=${local.name}",
  ]]

  match {
    providers = ["hashicorp/google", "hashicorp/google-beta"]
    types     = ["google_container_cluster"]
    versions  = ">= 3.49.0, < 3.84.0"
  }

  locals {
    name = try(coalesce(it.exclusion_name), "EXCLUSION")

    # An exclusion that lasts until the end of support has an empty end_time, and has not expired.
    has_expired = try(timecmp(it.end_time, now) < 0, false)

    # The exclusions are a set, so only the name tells which is which.
    is_declared = declares("maintenance_policy.maintenance_exclusion", { exclusion_name = try(it.exclusion_name, null) })
  }

  edit {
    at     = [maintenance_policy[*].maintenance_exclusion[*]]
    when   = local.has_expired || (known(local.is_declared) && !local.is_declared)
    remove = true
  }

  rule_out {
    when    = known(ignored) && ignored
    because = "ignore_changes covers ${local.name}, so it is a freeze that was set outside Terraform"
  }

  rule_out {
    when    = local.is_declared
    because = "the configuration declares ${local.name}"
  }

  confirm {
    when    = !local.is_declared
    because = "the configuration no longer declares it"
  }

  suspect {
    when    = !known(local.is_declared)
    because = "an expired exclusion is a leftover only if it is neither declared nor covered by ignore_changes"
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

  test "one that is no longer declared is confirmed, expired or not" {
    encoding      = "both"
    verdict       = "confirmed"
    next_contains = "The exclusion freeze has not expired"
    config        = "maintenance_policy {\n maintenance_exclusion { exclusion_name = \"kept\" }\n}"
    before = { maintenance_policy = [{ maintenance_exclusion = [
      { exclusion_name = "freeze", end_time = "" },
      { exclusion_name = "kept", end_time = "2021-01-02T00:00:00Z" },
    ] }] }
    after = { maintenance_policy = [{ maintenance_exclusion = [{ exclusion_name = "kept", end_time = "2021-01-02T00:00:00Z" }] }] }
  }

  test "the plan tells what is declared" {
    verdict = "confirmed"
    plan    = { after = { maintenance_policy = [{ maintenance_exclusion = [] }] } }
    before  = { maintenance_policy = [{ maintenance_exclusion = [{ exclusion_name = "old", end_time = "" }] }] }
    after   = { maintenance_policy = [{ maintenance_exclusion = [] }] }
  }

  test "ignore_changes rules it out" {
    config = "lifecycle { ignore_changes = [maintenance_policy[0].maintenance_exclusion] }"
    before = { maintenance_policy = [{ maintenance_exclusion = [{ exclusion_name = "old", end_time = "2021-01-02T00:00:00Z" }] }] }
  }

  test "a fixed provider rules it out" {
    provider_version = "3.84.0"
    before           = { maintenance_policy = [{ maintenance_exclusion = [{ exclusion_name = "old", end_time = "2021-01-02T00:00:00Z" }] }] }
  }
}
