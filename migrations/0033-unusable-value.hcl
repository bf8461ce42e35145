migration "unusable-value" {
  revision = 1
  summary  = "A value cannot be read as the type that the schema has"
  effect   = "lasting"

  why = <<-EOT
    A value such as "" for a number makes the provider stop with "a number is required", "a bool is required" or "Unable
    to Read Previously Saved State for UpgradeResourceState". Nothing can be made of it, so the patch stores the planned
    value. To get that plan, `doctor` leaves the value out of its private copy of the state.
  EOT

  caution = <<-EOT
    The planned value is the one that the configuration asks for. If the real object has another, and the provider does
    not read it back, Terraform will not correct it.
  EOT

  proven = "With Terraform 1.15.5 and random 3.9.0, the plan fails before the patch, and has no change after it."
  next   = "Check that the real object has the planned value. `tfstate-fix set` stores any other."

  needs "schema" {}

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
