migration "wrong-type" {
  revision = 1
  summary  = "A value is stored in another type than the schema has"
  effect   = "lasting"
  phase    = "values-fallback"
  converts = true
  errors   = ["Unable to Read Previously Saved State for UpgradeResourceState", "a number is required"]

  why = <<-EOT
    A list in place of a string, a string in place of a list, or 0 in place of false makes the provider stop with
    "string is required", "missing expected [", "bool is required" or "Unable to Read Previously Saved State for
    UpgradeResourceState". The patch stores the same value in the right type.
  EOT

  caution = <<-EOT
    What Terraform converts by itself, such as "5" for a number, is not reported. An instance of another schema_version
    is left, since its values have the types of that version.
  EOT

  proven = "With Terraform 1.15.5 and random 3.9.0, the plan fails before the patch, and has no change after it."
  next   = "Run `terraform plan`."

  needs "schema" {}

  match {
    types = ["*"]
    mode  = "any"
    when  = known(schema) && schema.version == field("schema_version")
  }

  edit {
    algorithm = "wrong-types"
    when      = found.is_convertible
    set       = found.converted
  }

  confirm {
    because = "the provider's schema has another type, and the conversion loses nothing"
  }

  test "a value is wrapped, unwrapped or converted" {
    verdict = "confirmed"
    schema  = { block = { attributes = { a = { type = "string" }, b = { type = ["list", "string"] }, c = { type = "bool" } } } }
    before  = { a = ["-"], b = "x", c = 0 }
    after   = { a = "-", b = ["x"], c = false }
  }

  test "what Terraform tolerates stays" {
    schema = { block = { attributes = { a = { type = "string" }, b = { type = "number" }, c = { type = "bool" } } } }
    before = { a = 1, b = "5", c = "false" }
  }

  test "an older version has types of its own" {
    schema = { version = 1, block = { attributes = { a = { type = "string" } } } }
    fields = { schema_version = 0 }
    before = { a = ["-"] }
  }
}
