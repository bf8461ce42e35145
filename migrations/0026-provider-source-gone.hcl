migration "provider-source-gone" {
  revision = 1
  summary  = "The state names a provider that the configuration has replaced"
  effect   = "lasting"
  phase    = "structure-fallback"
  subject  = "provider"
  errors   = ["Missing required provider", "Failed to query available provider packages"]

  why = <<-EOT
    Terraform installs every provider that the state names. If one has moved to another namespace, `init` stops with
    "Failed to query available provider packages", and `plan` with "Missing required provider". The patch writes the
    source that the configuration gives the resource, as the next apply would.
  EOT

  caution = <<-EOT
    If the old provider can still be installed, `terraform init` is enough. A resource that has left the configuration
    is destroyed by the new provider, so it is patched only when named. This check needs a lock file.
  EOT

  proven = "With Terraform 1.15.5 and random 3.9.0, the plan fails before the patch, and has no change after it."

  next = (
    local.has_no_successor
    ? "Run `terraform init`. If that cannot install the provider, `tfstate-fix rm` makes Terraform forget the resource."
    : "Run `terraform init` and `terraform plan`."
  )

  needs "configuration" {}

  locals {
    has_no_successor = provider_use.configured == null || provider_use.configured == provider.source
  }

  match {
    types = ["*"]
    mode  = "any"
    when  = known(provider_use.is_locked) && !provider_use.is_locked && known(is_declared) && !(is_declared && local.has_no_successor)
  }

  edit {
    field = provider
    set   = provider_use.configured
  }

  rule_out {
    when    = local.has_no_successor && !will_verify
    because = "`terraform init` may still be able to install it"
  }

  advise {
    when    = local.has_no_successor
    because = "the configuration has no provider to take its place"
  }

  confirm {
    because = "it is not installed, and the configuration gives the resource ${coalesce(provider_use.configured, "none")}"
  }

  suspect {
    when    = !will_verify
    because = "it is not in the lock file, although `terraform init` may still be able to install it"
  }

  suspect {
    when            = !is_declared
    because         = "the resource has left the configuration, so that the plan will destroy it once it has a provider"
    only_when_named = true
  }

  test "the configured source takes its place" {
    verdict         = "suspected"
    config          = "resource \"x\" \"test\" {}"
    lock_file       = { "registry.terraform.io/hashicorp/x" = "1.0.0" }
    resources       = [{ provider = "provider[\"registry.terraform.io/gone/x\"].east" }]
    after_resources = [{ provider = "provider[\"registry.terraform.io/hashicorp/x\"].east" }]
  }

  test "a provider that is only waiting for init stays" {
    config    = "resource \"x\" \"test\" {}"
    lock_file = { "registry.terraform.io/hashicorp/null" = "1.0.0" }
    resources = [{ provider = "provider[\"registry.terraform.io/hashicorp/x\"]" }]
  }

  test "OpenTofu takes a provider from its own registry" {
    config    = "resource \"x\" \"test\" {}"
    lock_file = { "registry.opentofu.org/hashicorp/x" = "1.0.0" }
    resources = [{ provider = "provider[\"registry.terraform.io/hashicorp/x\"]" }]
  }
}
