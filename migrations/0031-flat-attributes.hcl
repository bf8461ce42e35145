migration "flat-attributes" {
  revision = 1
  summary  = "The attributes are still stored as Terraform 0.11 stored them"
  effect   = "lasting"
  phase    = "values-fallback"
  converts = true
  errors   = ["Unable to Read Previously Saved State for UpgradeResourceState"]

  why = <<-EOT
    A provider that is built on the plugin framework cannot read `attributes_flat`, and stops with "Unable to Read
    Previously Saved State for UpgradeResourceState". The patch stores the same values nested, in the types of the schema.
  EOT

  caution = <<-EOT
    Most providers read flat attributes well, and the schema does not tell which do. So this is confirmed only where a
    real plan fails. An instance of an older schema_version is left, since the provider's upgrade expects its old shape.
  EOT

  proven = "With Terraform 1.15.5 and random 3.9.0, the plan fails before the patch, and has no change after it."
  next   = "Run `terraform plan`."

  needs "schema" {}

  match {
    types = ["*"]
    when  = known(schema) && schema.version == field("schema_version")
  }

  edit {
    algorithm = "flat-attributes"
    expand    = true
  }

  rule_out {
    when    = !is_failing && (will_verify || known(plan))
    because = "no plan has failed at it"
  }

  confirm {
    because = "the plan fails here"
  }

  suspect {
    when    = !is_failing
    because = "only some providers cannot read that; `tfstate-fix doctor` tells whether this one can"
  }

  test "values get their types, and absent ones are null" {
    verdict = "suspected"
    schema = { block = { attributes = {
      n = { type = "number" }, on = { type = "bool" }, list = { type = ["list", "string"] }, none = { type = "string" }
    } } }
    resources       = [{ instances = [{ attributes_flat = { n = "2", on = "true", "list.#" = "1", "list.0" = "5" } }] }]
    after_resources = [{ instances = [{ attributes = { list = ["5"], n = 2, none = null, on = true } }] }]
  }

  test "nested attributes stay" {
    schema = {}
    before = { n = 2 }
  }
}
