migration "provider-block-gone" {
  revision = 1
  summary  = "A resource has left the configuration together with its provider block"
  effect   = "lasting"
  phase    = "structure-fallback"
  subject  = "provider"
  errors   = ["Provider configuration not present"]

  why = <<-EOT
    Terraform destroys a resource with the provider configuration that created it. If that alias or module is gone,
    the plan stops with "Provider configuration not present". The patch gives the resource the default configuration of
    the root module, so that the plan can destroy it.
  EOT

  caution = <<-EOT
    The old block may have been for another account or region. There, the default one would miss the real object, or
    destroy another of the same name. So this is patched only when named.
  EOT

  proven = "With Terraform 1.15.5 and random 3.9.0, the plan fails before the patch, and destroys the resource after it."

  next = <<-EOT
    The safest cure is to put the `provider` block back until the resource is destroyed. To keep the real object, use
    `tfstate-fix rm`. After this patch, read the plan before you apply it.
  EOT

  needs "configuration" {}

  match {
    types = ["*"]
    when = (
      known(provider_use.has_block) && !provider_use.has_block && known(is_declared) && !is_declared
      && known(provider.source) && contains([null, ""], moved_to)
    )
  }

  edit {
    field = provider
    set   = "provider[\"${provider.source}\"]"
  }

  rule_out {
    when    = !strcontains(it, "/") || strcontains(it, "/-/")
    because = "its provider has no namespace yet"
  }

  suspect {
    because         = "the plan will then ${moved_to == "" ? "carry out its `removed` block" : "destroy it"} with the default provider configuration, which may be another account"
    only_when_named = true
  }

  test "the alias is gone" {
    verdict         = "suspected"
    config          = "provider \"x\" {}"
    resources       = [{ provider = "provider[\"registry.terraform.io/hashicorp/x\"].old" }]
    after_resources = [{ provider = "provider[\"registry.terraform.io/hashicorp/x\"]" }]
  }

  test "the module is gone" {
    config          = ""
    resources       = [{ module = "module.m[0]", provider = "module.m.provider[\"registry.terraform.io/hashicorp/x\"]" }]
    after_resources = [{ module = "module.m[0]", provider = "provider[\"registry.terraform.io/hashicorp/x\"]" }]
  }

  test "the alias is still there" {
    config    = "provider \"x\" {}\nprovider \"x\" {\nalias = \"old\"\n}"
    resources = [{ provider = "provider[\"registry.terraform.io/hashicorp/x\"].old" }]
  }

  test "a resource that is declared takes its provider from there" {
    config    = "resource \"x\" \"test\" {}"
    resources = [{ provider = "provider[\"registry.terraform.io/hashicorp/x\"].old" }]
  }
}
