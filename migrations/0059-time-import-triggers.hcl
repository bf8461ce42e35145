migration "time-import-triggers" {
  revision = 1
  summary  = "An imported time resource would be made anew for its empty triggers"
  effect   = "lasting"
  phase    = "values"
  symptom  = "An imported time_static or time_offset would be replaced, and get the present time"

  why = <<-EOT
    An import stores `triggers = {}`, whatever the configuration says. The next apply then replaces the resource, and
    the imported time is lost. The patch stores the planned triggers, and null for each offset that the import set to 0.
  EOT

  caution = <<-EOT
    If the configuration has triggers, they may have been added in order to get a new time, which this would cancel.
    Nothing in the state tells that from an import, so it is then patched only when named. Triggers that have a value
    are never changed.
  EOT

  proven = "With Terraform 1.15.5 and time 0.14.0, an imported time_static and time_offset are replaced before the patch, and have no change after it."
  next   = "Run `terraform plan`: it should keep the time."

  locals {
    # A replacement leaves the time open, and the provider then names that as a cause too.
    open_times = [for name in ["rfc3339", "base_rfc3339"] : name if !known(try(plan.after[name], null))]
  }

  needs "plan" {
    when = try(self.triggers, null) == {} && known(try(config.triggers, null)) && try(config.triggers, null) != {}
  }

  match {
    providers = ["hashicorp/time"]
    types     = ["time_static", "time_offset", "time_rotating", "time_sleep"]
    when      = known(plan) && contains(plan.replace_paths, "triggers") && try(self.triggers, null) == {}
  }

  edit {
    at  = [triggers]
    set = planned
  }

  edit {
    at   = [offset_years, offset_months, offset_days, offset_hours, offset_minutes, offset_seconds]
    when = it == 0 && known(planned) && planned == null
    set  = null
  }

  rule_out {
    when    = plan.is_forced || anytrue([for cause in plan.replace_paths : cause != "triggers" && !contains(local.open_times, cause)])
    because = "the plan has another cause to replace it"
  }

  rule_out {
    when    = !known(jsonencode(try(plan.after.triggers, null)))
    because = "the triggers are known only after the apply, so something that they follow changes"
  }

  suspect {
    when    = try(plan.after.triggers, null) == null
    because = "the configuration has no triggers, and the plan replaces it for the empty ones in the state"
  }

  suspect {
    when            = try(plan.after.triggers, null) != null
    because         = "the configuration has triggers that the state lacks, and newly added ones look the same"
    only_when_named = true
  }

  test "empty triggers become null, and so does an offset of 0" {
    verdict = "suspected"
    type    = "time_offset"
    plan    = { replace_paths = [["triggers"]], after = { triggers = null, offset_days = 7, offset_hours = null } }
    before  = { triggers = {}, offset_days = 7, offset_hours = 0 }
    after   = { triggers = null, offset_days = 7, offset_hours = null }
  }

  test "configured triggers are stored" {
    plan   = { replace_paths = [["rfc3339"], ["triggers"]], after = { triggers = { a = "b" } }, after_unknown = { rfc3339 = true } }
    before = { triggers = {}, rfc3339 = "2020-02-12T06:36:13Z" }
    after  = { triggers = { a = "b" }, rfc3339 = "2020-02-12T06:36:13Z" }
  }

  test "triggers that are added to null are wanted" {
    plan   = { replace_paths = [["triggers"]], after = { triggers = { a = "b" } } }
    before = { triggers = null }
  }

  test "so is another time" {
    plan   = { replace_paths = [["rfc3339"], ["triggers"]], after = { triggers = null, rfc3339 = "2025-01-01T00:00:00Z" } }
    before = { triggers = {}, rfc3339 = "2020-02-12T06:36:13Z" }
  }

  test "so are triggers that follow a change" {
    plan   = { replace_paths = [["triggers"]], after = { triggers = {} }, after_unknown = { triggers = { a = true } } }
    before = { triggers = {} }
  }
}
