migration "newer-schema-version" {
  revision = 1
  summary  = "A newer version of the provider wrote this object"
  effect   = "lasting"
  phase    = "values-fallback"
  subject  = "schema-version"
  errors   = ["Resource instance managed by newer provider version"]

  why = <<-EOT
    After a provider is rolled back, Terraform stops with "Resource instance managed by newer provider version". The
    patch lowers schema_version to the provider's, and deletes the attributes that this version does not have.
  EOT

  caution = <<-EOT
    Going back to the newer provider loses nothing, so try that first. A value may have changed its meaning: with a
    lowered aws_db_instance, aws 4.67.0 plans to create the database again. Only a refreshed plan shows that, so without
    `doctor` or --verify this is patched only when named. A later upgrade computes the deleted attributes anew, or
    leaves them null.
  EOT

  proven = <<-EOT
    With Terraform 1.15.5, a state of random 3.9.0 plans no change on 3.1.0 after the patch. For an aws_db_instance of
    aws 5.100.0 on 4.67.0, `doctor` blocks it.
  EOT

  next = <<-EOT
    First try to upgrade the provider ${provider.name} to the version that wrote this, with `terraform init -upgrade`. Lower
    the version only if you must stay on the older one. What the diff removes is then lost.
  EOT

  needs "schema" {}

  match {
    types = ["*"]
    when  = known(schema) && !is_legacy_state && field("schema_version") > schema.version
  }

  edit {
    field = schema_version
    set   = schema.version
  }

  edit {
    algorithm = "keys-outside-schema"
    remove    = true
  }

  suspect {
    because = "the newer provider may have changed what a value means"
  }

  suspect {
    when            = !will_verify
    because         = "only `doctor` or --verify can show that the object is still found"
    only_when_named = true
  }

  test "the version is lowered, and newer attributes go" {
    verdict      = "suspected"
    schema       = { version = 1, block = { attributes = { id = { type = "string" } } } }
    fields       = { schema_version = 2 }
    after_fields = { schema_version = 1 }
    before       = { id = "a", numeric = true }
    after        = { id = "a" }
  }

  test "an older version is left to the provider's upgrade" {
    schema = { version = 1 }
    fields = { schema_version = 0 }
    before = { old = true }
  }
}
