migration "unknown-type" {
  revision = 1
  summary  = "The provider does not have this resource type"
  effect   = "lasting"
  phase    = "structure-fallback"
  subject  = "address"
  errors   = ["no schema available for … while reading state"]
  links    = ["https://github.com/confluentinc/terraform-provider-confluent/issues/633"]

  why = <<-EOT
    Terraform stops with "no schema available for … while reading state", even with a `removed` block. The provider
    was rolled back, or has dropped the type. The patch makes Terraform forget the object, which itself stays.
  EOT

  caution = <<-EOT
    Try a provider version that has the type first. A secret that only the state holds is lost, so a resource with
    secrets is forgotten only when named. So is any resource while no real plan confirms the schema.
  EOT

  proven = "With Terraform 1.15.5 and random 3.1.0, a random_bytes stops the plan, which has no change after the patch."

  next = <<-EOT
    First try a version of the provider ${provider.name} that has ${resource.type}: the one that you used before the last
    upgrade or rollback. If the type was renamed, use `tfstate-fix mv --retype`. Forget the object only if neither helps.
  EOT

  needs "schema" {}

  match {
    types = ["*"]
    when  = known(has_type) && !has_type
  }

  forget {}

  rule_out {
    when    = !contains([null, ""], moved_to)
    because = "a `moved` block gives it another type"
  }

  hold {
    when    = known(is_declared) && is_declared
    because = "the configuration still declares it, so it needs a provider that has the type"
  }

  suspect {
    because = "another version of the provider may have the type. Forgetting it loses ${length(self) > 0 ? join(", ", keys(self)) : "its entry"}"
  }

  suspect {
    when            = length(secret_attributes) > 0
    because         = "the state may hold the only copy of ${join(", ", secret_attributes)}"
    only_when_named = true
  }

  suspect {
    when            = !will_verify
    because         = "no real plan shows that this is the schema of the provider in use"
    only_when_named = true
  }

  test "it is forgotten" {
    verdict         = "suspected"
    schema          = {}
    resources       = [{ type = "dropped" }]
    after_resources = []
  }

  test "a type that the provider has stays" {
    schema = {}
    before = {}
  }
}
