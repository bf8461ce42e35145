migration "undecodable-identity" {
  revision = 1
  summary  = "A resource's identity is from a newer provider"
  effect   = "lasting"
  phase    = "values-fallback"
  errors   = ["failed to decode identity", "Resource instance managed by newer provider version", "no resource identity schema found"]
  links    = ["https://github.com/hashicorp/terraform-provider-aws/issues/43178"]

  why = <<-EOT
    After a provider is rolled back, Terraform stops with "failed to decode identity" or "managed by newer provider
    version". The patch deletes the identity and sets identity_schema_version to 0.
  EOT

  caution = <<-EOT
    The schema must be that of the provider you run, printed by Terraform 1.12 or later. An older Terraform leaves
    all identities out, so that each looks undecodable. OpenTofu's schema has none either, and is passed over.
  EOT

  proven = <<-EOT
    An identity that was edited in stops the plan of kubernetes 3.1.0, and `terraform show` on aws 5.100.0. After the
    patch, both plan no change, against a real API server and against moto.
  EOT

  next = "Run `terraform plan`. A provider that has identities stores them again on refresh."

  needs "schema" {
    when = provider.name == "aws" && version_in(provider.version, "< 6.0.0") && field("identity") != null
  }

  locals {
    stored_version = coalesce(field("identity_schema_version"), 0)
    known_version  = try(schema.identity.version, 0)

    # An identity of an older version has yet to pass through the provider's upgrade.
    has_unknown_keys = local.stored_version == local.known_version && anytrue([
      for name in try(keys(field("identity")), []) : !contains(try(schema.identity.attributes, []), name)
    ])
  }

  match {
    types = ["*"]
    when  = known(schema.identity) && (local.stored_version > local.known_version || local.has_unknown_keys)
  }

  edit {
    field  = identity
    remove = true
  }

  edit {
    field = identity_schema_version
    set   = 0
  }

  confirm {
    because = "the provider's schema has no such identity"
  }

  test "the provider has no identity for this type" {
    verdict      = "confirmed"
    schema       = { version = 0 }
    fields       = { identity_schema_version = 0, identity = { name = "demo" } }
    after_fields = { identity_schema_version = 0 }
  }

  test "the version is ahead" {
    schema       = { identity = { version = 0, attributes = { name = {} } } }
    fields       = { identity_schema_version = 1, identity = { name = "demo" } }
    after_fields = { identity_schema_version = 0 }
  }

  test "an identity that fits stays" {
    schema = { identity = { version = 0, attributes = { name = {}, region = {} } } }
    fields = { identity_schema_version = 0, identity = { name = "demo" } }
  }

  test "an older one is left to the provider's upgrade" {
    schema = { identity = { version = 1, attributes = { name = {} } } }
    fields = { identity_schema_version = 0, identity = { arn = "demo" } }
  }
}
