migration "aks-phantom-upgrade-settings" {
  revision = 1
  summary  = "A node pool has an upgrade_settings block with no values"
  effect   = "until-refresh"
  phase    = "values"
  symptom  = "Every plan removes an empty upgrade_settings block from a node pool"

  links = [
    "https://github.com/hashicorp/terraform-provider-azurerm/pull/26137",
    "https://github.com/hashicorp/terraform-provider-azurerm/pull/26541",
  ]

  why = <<-EOT
    azurerm 3.106.0 to 3.110.x stores an empty upgrade_settings block for a pool that has none, so
    every plan wants to remove it. A block with any real value, even 0, is left alone.
  EOT

  caution = <<-EOT
    Do not delete a block with values from your configuration: that can replace the pool.
  EOT

  proven = <<-EOT
    With azurerm 4.74.0 and a mock of Azure that returns an empty block, the diff is gone without a refresh, and
    returns with one until the mock is fixed. No affected build was run.
  EOT

  next = <<-EOT
    %{if version_in(provider.version, ">= 3.111.0")}
    azurerm ${provider.version} has the upstream fix. If the block still returns on refresh, add
    %{else}
    Upgrade azurerm to 3.111.0 or later; until then, plan with -refresh=false. Or add
    %{endif}`lifecycle { ignore_changes = [${path}] }` to the resource.
  EOT

  match {
    providers = ["hashicorp/azurerm"]
    types     = ["azurerm_kubernetes_cluster_node_pool", "azurerm_kubernetes_cluster"]
  }

  # The block's keys vary by provider version, so none is named.
  edit {
    at   = [upgrade_settings, default_node_pool[*].upgrade_settings]
    when = try(length(it) == 1 && alltrue([for value in it[0] : value == null || value == ""]), false)
    set  = []
  }

  test "a block of nulls is removed" {
    encoding      = "both"
    verdict       = "confirmed"
    next_contains = "Upgrade azurerm to 3.111.0"
    before        = { upgrade_settings = [{ drain_timeout_in_minutes = null, max_surge = null }] }
    after         = { upgrade_settings = [] }
  }

  test "the default pool too, on any provider version" {
    encoding         = "both"
    type             = "azurerm_kubernetes_cluster"
    provider_version = "4.74.0"
    verdict          = "confirmed"
    next_contains    = "add `lifecycle { ignore_changes = [default_node_pool[0].upgrade_settings] }`"
    before           = { default_node_pool = [{ upgrade_settings = [{ max_surge = "" }] }] }
    after            = { default_node_pool = [{ upgrade_settings = [] }] }
  }

  test "a zero is a real value" {
    encoding = "both"
    before   = { upgrade_settings = [{ drain_timeout_in_minutes = 0, max_surge = "" }] }
  }

  test "no block is no fault" {
    encoding = "both"
    before   = { upgrade_settings = [], default_node_pool = [{ upgrade_settings = null }] }
  }
}
