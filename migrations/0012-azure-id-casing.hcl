migration "azure-id-casing" {
  revision = 2
  summary  = "A fixed segment of an Azure id has the wrong case"
  effect   = "lasting"
  phase    = "values"
  links    = ["https://github.com/hashicorp/terraform-provider-azurerm/issues/20240"]
  errors   = ["parsing segment … didn't match", "expected the segment … to be", "ID was missing the … element"]

  why = <<-EOT
    azurerm parses ids by case, so one with "resourcegroups" fails every plan. In the id of any azurerm type, the patch
    recases `subscriptions`, `resourceGroups` and `providers`. For AKS and for 15 common types, such as networks, storage
    accounts and key vaults, it also recases the segments that name the type.
  EOT

  caution = <<-EOT
    Some types accept any case, so a finding outside AKS is only suspected. Where the provider's own upgrade recases the
    id, it is advice. Names that you chose, references to other resources and azapi resources are never touched. Nor is
    an id that joins several ids or holds a scope, since those parts come from your configuration.
  EOT

  proven = <<-EOT
    azurerm 4.74.0 cannot plan a cluster, a node pool and a service plan whose ids were lower-cased by an edit, and plans
    no change after the patch, against a mock of Azure. The other segments are those of the provider's source.
  EOT

  next = local.is_upgraded ? "Run `terraform apply -refresh-only`, which stores the recased id." : "Run `terraform plan`."

  locals {
    # The rest of the id after `providers`, with * for a name.
    segments = lookup({
      azurerm_application_insights         = "Microsoft.Insights/components/*"
      azurerm_dns_zone                     = "Microsoft.Network/dnsZones/*"
      azurerm_key_vault                    = "Microsoft.KeyVault/vaults/*"
      azurerm_kubernetes_cluster           = "Microsoft.ContainerService/managedClusters/*"
      azurerm_kubernetes_cluster_node_pool = "Microsoft.ContainerService/managedClusters/*/agentPools/*"
      azurerm_linux_web_app                = "Microsoft.Web/sites/*"
      azurerm_log_analytics_workspace      = "Microsoft.OperationalInsights/workspaces/*"
      azurerm_network_interface            = "Microsoft.Network/networkInterfaces/*"
      azurerm_network_security_group       = "Microsoft.Network/networkSecurityGroups/*"
      azurerm_private_dns_zone             = "Microsoft.Network/privateDnsZones/*"
      azurerm_public_ip                    = "Microsoft.Network/publicIPAddresses/*"
      azurerm_service_plan                 = "Microsoft.Web/serverFarms/*"
      azurerm_storage_account              = "Microsoft.Storage/storageAccounts/*"
      azurerm_subnet                       = "Microsoft.Network/virtualNetworks/*/subnets/*"
      azurerm_user_assigned_identity       = "Microsoft.ManagedIdentity/userAssignedIdentities/*"
      azurerm_virtual_network              = "Microsoft.Network/virtualNetworks/*"
      azurerm_windows_web_app              = "Microsoft.Web/sites/*"
    }, resource.type, "")

    # The schema version up to which an upgrade of the provider recases the id.
    upgraded_to = lookup({
      azurerm_application_insights    = 2
      azurerm_dns_zone                = 2
      azurerm_log_analytics_workspace = 3
      azurerm_service_plan            = 1
      azurerm_user_assigned_identity  = 1
    }, resource.type, 0)
    is_upgraded = coalesce(field("schema_version"), 0) < local.upgraded_to

    # A quick way out for nearly all ids, which keeps a large state fast.
    may_be_miscased = (
      local.segments == ""
      ? regexall("^/[a-z]*[A-Z]|^(?:/[^/]*){2}/(?:resourceg|[a-zG]*[A-FH-Z])|^(?:/[^/]*){4}/[a-z]*[A-Z]", self.id) != []
      : regexall("^/subscriptions/[^/]+/resourceGroups/[^/]+/providers/${replace_text(local.segments, "*", "[^/]+")}", self.id) == []
    )

    is_pool = resource.type == "azurerm_kubernetes_cluster_node_pool"
    is_aks  = local.is_pool || resource.type == "azurerm_kubernetes_cluster"
    parts   = split("/", self.id)

    # Segments are told by their positions, since a name may read like one.
    has_group = try(lower(local.parts[3]) == "resourcegroups", false)
    form      = split("/", local.has_group ? "/subscriptions/*/resourceGroups/*/providers/${local.segments}" : "/subscriptions/*/providers")
    recased = join("/", [
      for position, part in local.parts : try(lower(local.form[position]) == lower(part) ? local.form[position] : part, part)
    ])
  }

  match {
    providers = ["hashicorp/azurerm"]
    types     = ["azurerm_kubernetes_cluster", "azurerm_*"]
    when      = try(local.may_be_miscased ? startswith(lower(self.id), "/subscriptions/") && local.recased != self.id : false, false)
  }

  edit {
    at  = [id]
    set = local.recased
  }

  rule_out {
    when    = local.is_aks && !contains(local.is_pool ? [1] : [1, 2], field("schema_version"))
    because = "it is proven only for other schema versions, and at 0 the provider's own upgrade recases the id"
  }

  rule_out {
    when    = resource.type == "azurerm_resource_group"
    because = "the provider accepts the id of a resource group in any case"
  }

  rule_out {
    when    = can(regex("(?i)[|;]|/providers/Microsoft[.].+/providers/", self.id)) || try(startswith(self.id, coalesce(self.scope)), false)
    because = "the id holds another id, which the configuration gives"
  }

  advise {
    when    = local.is_upgraded
    because = "the provider's state upgrade to schema version ${local.upgraded_to} recases the id"
  }

  suspect {
    when         = !local.is_aks
    because      = "this type may accept the id in any case"
    until_proven = true
  }

  test "any type gets the general segments, and keeps all others" {
    verdict = "suspected"
    type    = "azurerm_redis_cache"
    before  = { id = "/Subscriptions/S/resourcegroups/Providers/PROVIDERS/microsoft.cache/redis/ResourceGroups" }
    after   = { id = "/subscriptions/S/resourceGroups/Providers/providers/microsoft.cache/redis/ResourceGroups" }
  }

  test "one wrong letter is enough" {
    type   = "azurerm_redis_cache"
    before = { id = "/subscriptions/s/resourceGroupS/g/providers/Microsoft.Cache/redis/r" }
    after  = { id = "/subscriptions/s/resourceGroups/g/providers/Microsoft.Cache/redis/r" }
  }

  test "also in the last segment" {
    type   = "azurerm_redis_cache"
    before = { id = "/subscriptions/s/resourceGroups/g/Providers/Microsoft.Cache/redis/r" }
    after  = { id = "/subscriptions/s/resourceGroups/g/providers/Microsoft.Cache/redis/r" }
  }

  test "an id without a resource group" {
    type   = "azurerm_policy_definition"
    before = { id = "/subscriptions/s/Providers/Microsoft.Authorization/policydefinitions/p" }
    after  = { id = "/subscriptions/s/providers/Microsoft.Authorization/policydefinitions/p" }
  }

  test "a subnet gets the segments of the provider's source" {
    type   = "azurerm_subnet"
    before = { id = "/subscriptions/s/resourceGroups/g/providers/microsoft.network/virtualnetworks/Subnets/Subnets/a" }
    after  = { id = "/subscriptions/s/resourceGroups/g/providers/Microsoft.Network/virtualNetworks/Subnets/subnets/a" }
  }

  test "an upgrade of the provider is not competed with" {
    next_contains = "-refresh-only"
    type          = "azurerm_dns_zone"
    fields        = { schema_version = 1 }
    before        = { id = "/subscriptions/s/resourceGroups/g/providers/Microsoft.Network/dnszones/example.test" }
  }

  test "a scope comes from the configuration" {
    type   = "azurerm_role_assignment"
    before = { id = "/subscriptions/s/resourcegroups/g/providers/Microsoft.Authorization/roleAssignments/1", scope = "/subscriptions/s/resourcegroups/g" }
  }

  test "so do joined ids" {
    type   = "azurerm_monitor_diagnostic_setting"
    before = { id = "/subscriptions/s/resourcegroups/g/providers/Microsoft.KeyVault/vaults/v|logs" }
  }

  test "a resource group is read in any case" {
    type   = "azurerm_resource_group"
    before = { id = "/subscriptions/s/resourcegroups/g" }
  }

  test "names keep their case" {
    encoding = "both"
    verdict  = "confirmed"
    fields   = { schema_version = 2 }
    before   = { id = "/subscriptions/s/resourcegroups/resourcegroups/providers/microsoft.containerservice/managedclusters/Main" }
    after    = { id = "/subscriptions/s/resourceGroups/resourcegroups/providers/Microsoft.ContainerService/managedClusters/Main" }
  }

  test "only a pool's own id changes" {
    type   = "azurerm_kubernetes_cluster_node_pool"
    fields = { schema_version = 1 }
    before = {
      id             = "/subscriptions/s/resourceGroups/g/providers/Microsoft.ContainerService/managedClusters/c/agentpools/p"
      vnet_subnet_id = "/subscriptions/s/resourcegroups/g"
    }
    after = {
      id             = "/subscriptions/s/resourceGroups/g/providers/Microsoft.ContainerService/managedClusters/c/agentPools/p"
      vnet_subnet_id = "/subscriptions/s/resourcegroups/g"
    }
  }

  test "the provider upgrades schema version 0" {
    fields = { schema_version = 0 }
    before = { id = "/subscriptions/s/resourcegroups/g/providers/Microsoft.ContainerService/managedClusters/c" }
  }

  test "azapi is left alone" {
    type   = "azapi_resource"
    fields = { schema_version = 2 }
    before = { id = "/subscriptions/s/resourcegroups/g/providers/Microsoft.ContainerService/managedClusters/c" }
  }
}
