migration "null-identity" {
  revision = 1
  summary  = "A resource's identity has only nulls"
  effect   = "lasting"
  phase    = "values"
  errors   = ["Unexpected Identity Change"]
  links    = ["https://github.com/hashicorp/terraform-provider-aws/issues/44330"]

  why = <<-EOT
    A failed update can store an identity with no values. aws 6.13.0 and 6.14.0, and kubernetes 2.38.0 and 3.1.0,
    then stop every refresh with "Unexpected Identity Change". Without it, the next refresh stores the real one.
  EOT

  caution = "An identity that is only partly null is normal, and is left."
  proven  = "With kubernetes 3.1.0 and a real API server, an identity that an edit emptied stops the plan, which has no change after the patch."
  next    = "Run `terraform apply -refresh-only`, which stores the real identity."

  match {
    types = ["*"]
    when  = field("identity") != null && try(length(field("identity")) > 0 && alltrue([for v in field("identity") : v == null]), false)
  }

  edit {
    field  = identity
    remove = true
  }

  test "an identity of nulls goes" {
    verdict      = "confirmed"
    fields       = { identity_schema_version = 0, identity = { account_id = null, name = null } }
    after_fields = { identity_schema_version = 0 }
  }

  test "a partly null one stays" {
    fields = { identity = { account_id = null, name = "demo" } }
  }
}
