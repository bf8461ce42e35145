migration "helm-schema-zero" {
  revision = 1
  summary  = "A release from before helm 2.9 cannot be read by helm 3"
  effect   = "lasting"
  phase    = "values"
  subject  = "schema-version"
  errors   = ["Unable to Upgrade Resource State … expecting an implementation for version 0 upgrade"]

  links = [
    "https://github.com/hashicorp/terraform-provider-helm/issues/1870",
    "https://github.com/hashicorp/terraform-provider-helm/pull/982",
  ]

  why = <<-EOT
    Version 3 of the helm provider has lost the upgrade of a helm_release from schema version 0. The patch does what that
    upgrade did: it sets version 1, and stores false for a missing pass_credentials or wait_for_jobs.
  EOT

  caution = <<-EOT
    Version 0 is right before helm 2.9.0, so there is no finding unless the provider's version or its schema is known.
    helm 2.9.0 to 2.17.0 still have the upgrade, and with them the finding is advice. A release whose metadata is an
    object has the form of version 2, and is left.
  EOT

  proven = <<-EOT
    With a real API server, helm 3.1.1 cannot plan a release that 2.8.0 wrote. After the patch it plans one update in
    place, and then no change.
  EOT

  next = (
    local.is_helm_3
    ? "Run `terraform apply`. It updates the release in place once."
    : "Run `terraform apply -refresh-only` before you upgrade to helm 3."
  )

  locals {
    is_helm_3   = known(schema) ? schema.version >= 2 : version_in(provider.version, ">= 3.0.0")
    has_upgrade = known(schema) ? schema.version == 1 : version_in(provider.version, ">= 2.9.0, < 3.0.0")
  }

  match {
    providers = ["hashicorp/helm"]
    types     = ["helm_release"]
    when      = field("schema_version") == 0 && (local.is_helm_3 || local.has_upgrade)
  }

  edit {
    field = schema_version
    set   = 1
  }

  edit {
    at            = [pass_credentials, wait_for_jobs]
    allow_missing = true
    when          = it == null
    set           = false
  }

  edit {
    at     = [set_string]
    remove = true
  }

  rule_out {
    when    = can(keys(self.metadata))
    because = "its metadata is an object, which version 1 cannot have"
  }

  advise {
    when    = local.has_upgrade
    because = "this version of the provider still has the state upgrade"
  }

  confirm {
    because = "helm 3 has no upgrade from schema version 0"
  }

  test "the lost upgrade is made" {
    verdict          = "confirmed"
    provider_version = "3.1.1"
    fields           = { schema_version = 0 }
    after_fields     = { schema_version = 1 }
    before           = { metadata = [], pass_credentials = true, set_string = [] }
    after            = { metadata = [], pass_credentials = true, wait_for_jobs = false }
  }

  test "helm 2.17 does it itself" {
    next_contains    = "before you upgrade to helm 3"
    provider_version = "2.17.0"
    fields           = { schema_version = 0 }
    before           = { metadata = [] }
  }

  test "metadata of version 2 would not fit" {
    provider_version = "3.1.1"
    fields           = { schema_version = 0 }
    before           = { metadata = { name = "a" } }
  }

  test "it is right for helm 2.8" {
    provider_version = "2.8.0"
    fields           = { schema_version = 0 }
    before           = { metadata = [] }
  }
}
