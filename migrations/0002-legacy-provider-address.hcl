migration "legacy-provider-address" {
  revision = 2
  summary  = "A provider's address has no namespace"
  effect   = "lasting"
  phase    = "structure"
  errors   = ["Invalid legacy provider address"]
  links    = ["https://github.com/hashicorp/terraform/issues/25819"]

  why = <<-EOT
    Terraform 0.12 wrote addresses such as provider.null, on which 0.14 and later stop with "Invalid legacy
    provider address". The patch writes the full address, and keeps the module and the alias.
  EOT

  caution = <<-EOT
    The old spelling is right for Terraform 0.12, which cannot read the new one. So there is no finding until
    something shows a later Terraform, or you name the migration with --only. Only a lock file confirms it. The
    namespace comes from the lock file or required_providers; only that of HashiCorp's own providers is assumed.
    A state of Terraform 0.11 gives the same error. It gets advice, since it must pass through Terraform 0.12.
  EOT

  proven = <<-EOT
    Terraform 1.15.5 cannot initialise a state that 0.12.31 wrote with the null provider, and plans no change
    after the patch.
  EOT

  next = (
    is_legacy_state
    ? "Run `terraform apply` with Terraform 0.12, which upgrades the state to version 4. Then run tfstate-fix again."
    : "Run `terraform init` and `terraform plan`, with Terraform 0.13 or later."
  )

  match {
    providers = ["-/*"]
    types     = ["*"]
    mode      = "any"
  }

  locals {
    hashicorp = [
      "archive", "aws", "azuread", "azurerm", "cloudinit", "consul", "dns", "external", "google", "google-beta",
      "helm", "http", "kubernetes", "local", "nomad", "null", "random", "template", "tfe", "time", "tls", "vault",
    ]
    assumed = (
      provider.name == "terraform" ? "terraform.io/builtin/terraform"
      : !known(provider.source) && contains(local.hashicorp, provider.name) ? "hashicorp/${provider.name}"
      : provider.source
    )
  }

  edit {
    field = provider
    # Terraform understands provider.terraform, and not the -/terraform that 0.13 made of it.
    when  = it != "terraform"
    set   = local.assumed
  }

  # Only Terraform 0.13 and later write the namespace "-", or need a source in required_providers.
  rule_out {
    when         = !has_lock_file && !strcontains(it, "/-/") && !known(provider.source)
    because      = "this spelling is right for Terraform 0.12, and nothing shows that a later one will read it"
    unless_named = true
  }

  advise {
    when    = is_legacy_state
    because = "a state of version 3 or older has no place for a provider's namespace"
  }

  confirm {
    when    = has_lock_file
    because = "the lock file shows Terraform 0.14 or later, which refuses this address"
  }

  suspect {
    when            = !has_lock_file
    because         = "this spelling is right for Terraform 0.12, and no lock file shows a later one"
    only_when_named = true
  }

  test "the module and the alias stay" {
    verdict   = "confirmed"
    lock_file = { "registry.terraform.io/hashicorp/null" = "3.2.4" }
    resources = [
      { name = "a", provider = "module.m.provider.null.x" },
      { name = "b", provider = "provider[\"registry.terraform.io/-/null\"]" },
    ]
    after_resources = [
      { name = "a", provider = "module.m.provider[\"registry.terraform.io/hashicorp/null\"].x" },
      { name = "b", provider = "provider[\"registry.terraform.io/hashicorp/null\"]" },
    ]
  }

  test "required_providers gives a third party's namespace" {
    verdict         = "suspected"
    config          = "terraform {\n required_providers {\n datadog = { source = \"DataDog/datadog\" }\n}\n}"
    resources       = [{ provider = "provider.datadog" }]
    after_resources = [{ provider = "provider[\"registry.terraform.io/datadog/datadog\"]" }]
  }

  test "a third party's namespace is never guessed" {
    verdict   = "suspected"
    resources = [{ provider = "provider.datadog" }]
  }

  test "nothing shows a later Terraform" {
    named     = false
    resources = [{ provider = "provider.github" }, { name = "b", provider = "provider.null" }]
  }

  test "the built-in provider has an address of its own" {
    resources       = [{ provider = "provider[\"registry.terraform.io/-/terraform\"]" }]
    after_resources = [{ provider = "provider[\"terraform.io/builtin/terraform\"]" }]
  }

  test "a full address and the built-in provider are left alone" {
    resources = [{ name = "a" }, { name = "b", provider = "provider.terraform" }]
  }
}
