migration "random-pet-separator" {
  revision = 1
  summary  = "A random_pet with a null separator would be replaced"
  effect   = "lasting"
  phase    = "values"
  symptom  = "separator forces the replacement of a random_pet"
  links    = ["https://github.com/hashicorp/terraform-provider-random/issues/324"]

  why = <<-EOT
    Old versions of the provider could store null for the separator, and random 3.9.0 replaces such a pet, with
    whatever is named after it. The patch stores the planned separator.
  EOT

  caution = "A wanted change of the separator looks the same, so it is patched only when named."
  proven  = "With Terraform 1.15.5 and random 3.9.0, the pet is replaced before the patch, and kept after it."
  next    = "Run `terraform plan`: it should keep the name."

  needs "plan" {
    when = try(self.separator == null, false)
  }

  match {
    providers = ["hashicorp/random"]
    types     = ["random_pet"]
    when      = known(plan) && contains(plan.replace_paths, "separator")
  }

  edit {
    at   = [separator]
    when = it == null
    set  = planned
  }

  rule_out {
    when    = plan.is_forced || length(plan.replace_paths) > 1
    because = "the plan has another cause to replace it"
  }

  suspect {
    because         = "the plan replaces it, and a wanted change looks the same"
    only_when_named = true
  }

  test "null becomes the planned separator" {
    verdict = "suspected"
    plan    = { replace_paths = [["separator"]], after = { separator = "-" } }
    before  = { separator = null }
    after   = { separator = "-" }
  }

  test "a separator that changes is wanted" {
    plan   = { replace_paths = [["separator"]], after = { separator = "_" } }
    before = { separator = "-" }
  }

  test "a trigger replaces it" {
    plan   = { action_reason = "replace_by_triggers", replace_paths = [["separator"]], after = { separator = "-" } }
    before = { separator = null }
  }

  test "it is replaced anyway" {
    plan   = { replace_paths = [["separator"], ["length"]], after = { separator = "-", length = 3 } }
    before = { separator = null, length = 2 }
  }
}
