migration "stale-data-source" {
  revision = 1
  summary  = "A stored data source no longer fits any provider"
  effect   = "lasting"
  phase    = "structure"
  errors   = ["Missing required provider", "Failed to query available provider packages"]

  why = <<-EOT
    A data source that has left the configuration still needs its provider, so `init` and `plan` stop if that is gone.
    One whose type or version the provider no longer has stops only `terraform show -json`. The patch removes the entry.
  EOT

  caution = "Nothing is lost, since Terraform reads each data source of the configuration anew."
  proven  = "With Terraform 1.15.5, an entry of a provider that is not installed stops the plan, which has no change after the patch."
  next    = "Run `terraform plan`."

  locals {
    is_orphan       = known(is_declared) && !is_declared
    lacks_provider  = local.is_orphan && known(provider_use.is_locked) && !provider_use.is_locked
    lacks_block     = local.is_orphan && known(provider_use.has_block) && !provider_use.has_block
    lacks_type      = known(has_type) && !has_type
    is_of_other_age = known(schema) && schema.version != field("schema_version")
  }

  match {
    types = ["*"]
    mode  = "data"
    when  = !is_legacy_state && (local.lacks_provider || local.lacks_block || local.lacks_type || local.is_of_other_age)
  }

  forget {}

  confirm {
    because = (
      local.lacks_provider ? "it has left the configuration, and its provider is not in the lock file"
      : local.lacks_block ? "it has left the configuration together with its `provider` block"
      : "the provider has no such ${local.lacks_type ? "type" : "schema version"}. A plan still works, but `terraform show -json` does not"
    )
  }

  test "its provider is gone" {
    verdict         = "confirmed"
    config          = ""
    lock_file       = { "hashicorp/null" = "3.2.4" }
    resources       = [{}]
    after_resources = []
  }

  test "its version is not the provider's" {
    schema          = { version = 0 }
    resources       = [{ instances = [{ schema_version = 1, attributes = {} }] }]
    after_resources = []
  }

  test "one that is declared needs only an init" {
    config    = "data \"x\" \"test\" {}"
    lock_file = { "hashicorp/null" = "3.2.4" }
    resources = [{}]
  }
}
