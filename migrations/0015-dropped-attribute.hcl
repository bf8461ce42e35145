migration "dropped-attribute" {
  revision = 1
  summary  = "The state has an attribute that the provider has dropped"
  effect   = "lasting"
  phase    = "values-fallback"
  errors   = ["unsupported attribute"]
  links    = ["https://github.com/hashicorp/terraform/issues/25752"]

  why = <<-EOT
    `terraform show -json` and `state show` read a state without upgrading it, and stop with "unsupported attribute".
    The patch deletes each key that the schema lacks, nested ones too.
  EOT

  caution = <<-EOT
    The schema must be that of the provider you run: with an older one, attributes in use look dropped. An instance
    of another schema_version is left, since a pending upgrade may read the key. The state alone shows nothing, so
    this runs only with --schema-json.
  EOT

  proven = "Terraform 1.15.5 cannot show a null_resource with an injected key, and does after the patch."
  next   = "Run `terraform show -json` again. In place of this patch, `terraform apply -refresh-only` also drops the key."

  needs "schema" {}

  match {
    types = ["*"]
    mode  = "any"
    when  = known(schema) && schema.version == field("schema_version")
  }

  edit {
    algorithm = "keys-outside-schema"
    remove    = true
  }

  confirm {
    because = "the provider's schema has no such attribute"
  }

  test "unknown keys go, and the keys of a map stay" {
    verdict = "confirmed"
    schema = { block = {
      attributes  = { tags = { type = ["map", "string"] } }
      block_types = { disk = { nesting_mode = "list", block = { attributes = { size = { type = "number" } } } } }
    } }
    before = { old = true, tags = { any = "x" }, disk = [{ size = 1, old = null }] }
    after  = { tags = { any = "x" }, disk = [{ size = 1 }] }
  }

  test "a pending upgrade may read the key" {
    schema = { version = 1, block = {} }
    fields = { schema_version = 0 }
    before = { old = true }
  }
}
