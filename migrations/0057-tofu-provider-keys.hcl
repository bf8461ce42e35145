migration "tofu-provider-keys" {
  revision = 1
  summary  = "Terraform passes over a resource whose instances have providers of their own"
  effect   = "lasting"
  phase    = "structure"
  subject  = "provider"
  symptom  = "After a change from OpenTofu to Terraform, the plan creates objects that the state has"

  why = <<-EOT
    For a `provider` block with `for_each`, OpenTofu stores a provider for each instance, and none for the resource.
    Terraform leaves such a resource out without a word, and creates its objects again. The patch gives the resource
    the provider configuration that the configuration now gives it, and takes their own from the instances.
  EOT

  caution = <<-EOT
    Each key may have stood for another account or region, where the one configuration would miss the real object, or
    find another of the same name. So a resource whose instances have different keys is patched only when named. A
    resource that has left the configuration is not found, since the plan says nothing of it.
  EOT

  proven = "With Terraform 1.15.5 and random 3.9.0, a password of OpenTofu 1.11.5 is created again before the patch, and kept after it."

  next = <<-EOT
    Do not apply before this is patched. If you did not mean to leave OpenTofu, plan with that instead. After the
    patch, run `terraform plan`: it should keep the objects.
  EOT

  needs "plan" {}

  match {
    types = ["*"]
  }

  edit {
    algorithm = "instance-providers"
    when      = it.is_passed_over
    set       = it.configured
  }

  suspect {
    because = "the plan creates it again without having read it, and its provider may have been for another account or region"
  }

  suspect {
    when            = it.count > 1
    because         = "its instances have ${it.count} different provider configurations, and would share one"
    only_when_named = true
  }

  test "the resource gets the configured provider" {
    verdict = "suspected"
    config  = "resource \"x\" \"test\" { provider = x.east }"
    plan    = { actions = ["create"], before = null }
    resources = [{
      provider  = null
      instances = [{ provider = "provider[\"registry.opentofu.org/hashicorp/x\"].by[\"a\"]", attributes = {} }]
    }]
    after_resources = [{
      provider  = "provider[\"registry.terraform.io/hashicorp/x\"].east"
      instances = [{ attributes = {} }]
    }]
  }

  test "OpenTofu reads it" {
    config = "resource \"x\" \"test\" {}"
    plan   = { actions = ["no-op"] }
    resources = [{
      provider  = null
      instances = [{ provider = "provider[\"registry.opentofu.org/hashicorp/x\"].by[\"a\"]", attributes = {} }]
    }]
  }

  test "a configuration that still has a key gives no one provider" {
    verdict = "suspected"
    config  = "resource \"x\" \"test\" { provider = x.by[\"a\"] }"
    plan    = { actions = ["create"], before = null }
    resources = [{
      provider  = null
      instances = [{ provider = "provider[\"registry.opentofu.org/hashicorp/x\"].by[\"a\"]", attributes = {} }]
    }]
  }
}
