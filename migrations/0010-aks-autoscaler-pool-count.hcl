migration "aks-autoscaler-pool-count" {
  revision = 1
  summary  = "An autoscaled agent_pool_profile blocks every update"
  effect   = "advice"
  phase    = "values"
  errors   = ["Cannot manually scale AgentPool"]

  why = <<-EOT
    azurerm 1.32.0 to 1.36.x drops the count of an autoscaled pool from its request, so any update
    fails with "Cannot manually scale AgentPool". No value in the state changes that request.
  EOT

  caution = <<-EOT
    No edit of the state helps, and upgrading alone plans to destroy the cluster.
  EOT

  proven = <<-EOT
    The tests find it in states that azurerm 1.35.0 wrote, and run no plan.
  EOT

  next = <<-EOT
    Upgrading alone plans to destroy the cluster. In one change: upgrade azurerm to 1.37.0 or later,
    rename agent_pool_profile to default_node_pool and count to node_count, drop os_type,
    keep type explicit (${try(coalesce(it.type), "the pool's own")}), and add
    `lifecycle { ignore_changes = [default_node_pool[0].node_count] }`.
  EOT

  match {
    providers = ["hashicorp/azurerm"]
    types     = ["azurerm_kubernetes_cluster"]
    versions  = ">= 1.32.0, < 1.37.0"
    when      = !can(self.default_node_pool[0])
  }

  find {
    at   = [agent_pool_profile[*]]
    when = try(it.enable_auto_scaling, false) == true
  }

  test "an autoscaled pool on an affected provider" {
    encoding         = "both"
    provider_version = "1.35.0"
    verdict          = "confirmed"
    next_contains    = "keep type explicit (VirtualMachineScaleSets)"
    before           = { agent_pool_profile = [{ enable_auto_scaling = true, type = "VirtualMachineScaleSets" }] }
  }

  test "a pool of fixed size" {
    encoding         = "both"
    provider_version = "1.35.0"
    before           = { agent_pool_profile = [{ enable_auto_scaling = false }] }
  }

  test "a cluster that has moved to default_node_pool" {
    encoding = "both"
    before   = { agent_pool_profile = [{ enable_auto_scaling = true }], default_node_pool = [{ name = "default" }] }
  }

  test "a fixed provider rules it out" {
    provider_version = "1.37.0"
    before           = { agent_pool_profile = [{ enable_auto_scaling = true }] }
  }
}
