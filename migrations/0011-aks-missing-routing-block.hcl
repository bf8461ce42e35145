migration "aks-missing-routing-block" {
  revision = 1
  summary  = "A disabled http_application_routing block forces replacement"
  effect   = "advice"
  phase    = "values"
  symptom  = "http_application_routing forces the replacement of an AKS cluster"

  why = <<-EOT
    Before 2.37.0, azurerm stores no http_application_routing block when the add-on is off. A block with
    enabled = false in the configuration then differs from the state, and the plan replaces the cluster.
    Adding the block to the state is false safety: the next refresh drops it again.
  EOT

  caution = <<-EOT
    The state alone looks healthy, so it is found only with the configuration or a plan.
  EOT

  proven = <<-EOT
    With azurerm 1.35.0 and a mock of Azure, the plan replaces the cluster, and is clean once the block is removed
    from the configuration. Version 2.37.0 was not run.
  EOT

  next = <<-EOT
    Do not apply the replacement. Remove the disabled http_application_routing block from the configuration,
    or upgrade azurerm to 2.37.0 or later.
  EOT

  locals {
    is_declared = declares("addon_profile.http_application_routing", { enabled = false })
  }

  # The state alone looks healthy, so it takes a configuration or a plan to match.
  match {
    providers = ["hashicorp/azurerm"]
    types     = ["azurerm_kubernetes_cluster"]
    versions  = "< 2.37.0"
    when      = !can(self.addon_profile[0].http_application_routing[0]) && known(local.is_declared) && local.is_declared
  }

  find {
    at            = [addon_profile]
    allow_missing = true
  }

  rule_out {
    when    = known(ignored) && ignored
    because = "ignore_changes covers addon_profile"
  }

  rule_out {
    when    = known(plan) && !contains(plan.actions, "delete")
    because = "the plan does not replace the cluster"
  }

  confirm {
    because = "the configuration has the disabled block, and the state does not"
  }

  test "the configuration has the disabled block" {
    encoding = "both"
    verdict  = "confirmed"
    config   = "addon_profile {\n http_application_routing { enabled = false }\n}"
    before   = { addon_profile = [{ http_application_routing = [] }] }
  }

  test "the state alone is healthy" {
    provider_version = "1.35.0"
    before           = { addon_profile = [{ http_application_routing = [] }] }
  }

  test "an enabled block is a wanted change" {
    config = "addon_profile {\n http_application_routing { enabled = true }\n}"
    before = { addon_profile = [] }
  }

  test "the state has the block too" {
    config = "addon_profile {\n http_application_routing { enabled = false }\n}"
    before = { addon_profile = [{ http_application_routing = [{ enabled = false }] }] }
  }

  test "a fixed provider rules it out" {
    provider_version = "2.37.0"
    config           = "addon_profile {\n http_application_routing { enabled = false }\n}"
    before           = { addon_profile = [] }
  }
}
