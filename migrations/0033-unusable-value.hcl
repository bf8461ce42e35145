migration "unusable-value" {
  revision = 1
  summary  = "A value cannot be read as the type that the schema has"
  effect   = "lasting"
  phase    = "values-fallback"
  converts = false
  stand_in = true
  errors   = ["Unable to Read Previously Saved State for UpgradeResourceState", "a number is required"]

  why = <<-EOT
    A value such as "" for a number makes the provider stop with "a number is required", "a bool is required" or "Unable
    to Read Previously Saved State for UpgradeResourceState". Nothing can be made of it, so the patch stores the planned
    value. To get that plan, `doctor` leaves the value out of its private copy of the state.
  EOT

  caution = <<-EOT
    The planned value is the one that the configuration asks for. If the real object has another, and the provider does
    not read it back, Terraform will not correct it. So it is patched only when named if the stored value is not empty, if
    it is a keeper or a trigger, or if the configuration sets it on a resource that holds a secret.
  EOT

  proven = "With Terraform 1.15.5 and random 3.9.0, the plan fails before the patch, and has no change after it."
  next   = "Check that the real object has the planned value. `tfstate-fix set` stores any other."

  needs "schema" {}

  locals {
    is_empty = contains(["\"\"", "[]", "{}"], jsonencode(it))
    may_be_a_rotation = (
      startswith(path, "keepers") || startswith(path, "triggers")
      || (length(secret_attributes) > 0 && !(known(configured) && configured == null))
    )
  }

  match {
    types = ["*"]
    mode  = "any"
    when  = known(schema) && schema.version == field("schema_version")
  }

  edit {
    algorithm = "wrong-types"
    when      = !found.is_convertible
    set       = found.planned
  }

  suspect {
    because = "the stored value is unusable, so the new one is taken from the plan, and not from the real object"
  }

  # For a computed attribute, the plan only repeats the null that stood in for the value.
  hold {
    when    = !found.is_stand_in && known(found.planned) && found.planned == null && !local.is_empty
    because = "the plan has no value for it, so the state may hold the only one; give it the right type with `tfstate-fix set`"
  }

  suspect {
    when            = !local.is_empty || (known(found.planned) && found.planned != null && local.may_be_a_rotation)
    because         = "if you have changed it in the configuration, the patch cancels that change"
    only_when_named = true
  }

  test "the only record of a value is kept" {
    verdict = "suspected"
    schema  = { block = { attributes = { result = { type = "string" } } } }
    plan    = { after = { result = null } }
    before  = { result = { a = "b" } }
  }

  test "the planned value takes its place" {
    verdict = "suspected"
    schema  = { block = { attributes = { n = { type = "number" } } } }
    plan    = { after = { n = 2 } }
    before  = { n = "" }
    after   = { n = 2 }
  }

  test "a value that can be converted is another migration's" {
    schema = { block = { attributes = { n = { type = "number" } } } }
    before = { n = ["2"] }
  }

  test "without a plan it is only named" {
    verdict = "suspected"
    schema  = { block = { attributes = { n = { type = "number" } } } }
    before  = { n = "" }
  }
}
