migration "null-for-default" {
  revision = 1
  summary  = "A null in place of the provider's default forces a replacement"
  effect   = "lasting"
  phase    = "values-fallback"
  symptom  = "The plan replaces something because of an argument that you do not set"

  why = <<-EOT
    An import, or a provider from before an argument existed, stores null for it. The provider then plans its default,
    and replaces the object for that. The patch stores the default.
  EOT

  caution = <<-EOT
    The real object may not have the default. This applies only if the configuration sets none of the causes of the
    replacement. Where a migration for the resource's own type covers the attribute, that one decides.
  EOT

  proven = "With Terraform 1.15.5 and random 3.9.0, a random_pet with a null length is replaced before the patch, and kept after it."
  next   = "Run `terraform plan`: it should keep the object."

  needs "plan" {}

  match {
    types = ["*"]
    when  = known(plan) && length(plan.replace_paths) > 0 && !plan.is_forced
  }

  edit {
    algorithm = "replace-paths"
    when      = found.are_all_unset && known(jsonencode(planned)) && planned != null
    set       = planned
  }

  suspect {
    because = "the configuration does not set it, so the planned value is the provider's default"
  }

  test "the default is stored" {
    verdict = "suspected"
    config  = ""
    plan    = { replace_paths = [["bits"]], after = { bits = 2048 } }
    before  = { bits = null }
    after   = { bits = 2048 }
  }

  test "a value that the configuration sets may be wanted" {
    config = "triggers = { a = \"b\" }"
    plan   = { replace_paths = [["triggers"]], after = { triggers = { a = "b" } } }
    before = { triggers = null }
  }

  test "it is replaced anyway" {
    config = "name = \"b\""
    plan   = { replace_paths = [["bits"], ["name"]], after = { bits = 2048, name = "b" } }
    before = { bits = null, name = "a" }
  }
}
