migration "azure-id-casing" {
  revision = 1
  summary  = "A fixed segment of an Azure id has the wrong case"
  effect   = "lasting"
  links    = ["https://github.com/hashicorp/terraform-provider-azurerm/issues/20240"]

  why = <<-EOT
    azurerm parses ids by case, so one with "resourcegroups" fails every plan with "parsing segment … didn't match".
    The patch recases the fixed segments in the id of an AKS cluster or node pool.
  EOT

  caution = <<-EOT
    At schema_version 0 the provider's own upgrade does it. Names that you chose, references to other resources and
    azapi resources are never touched.
  EOT

  proven = <<-EOT
    azurerm 4.74.0 cannot plan a cluster and a node pool whose ids were lower-cased by an edit, and plans no change
    after the patch, against a mock of Azure.
  EOT

  next = "Run `terraform plan`."

  match {
    providers = ["hashicorp/azurerm"]
    types     = ["azurerm_kubernetes_cluster", "azurerm_kubernetes_cluster_node_pool"]
  }

  locals {
    is_pool = resource.type == "azurerm_kubernetes_cluster_node_pool"
    cluster = "/subscriptions/$1/resourceGroups/$2/providers/Microsoft.ContainerService/managedClusters/$3"
    proper  = local.is_pool ? "${local.cluster}/agentPools/$4" : local.cluster
    pattern = "(?i)^${replace_regex(local.proper, "[$][0-9]", "([^/]+)")}$"
  }

  edit {
    at   = [id]
    when = it != null
    set  = replace_regex(it, local.pattern, local.proper)
  }

  rule_out {
    when    = !contains(local.is_pool ? [1] : [1, 2], field("schema_version"))
    because = "it is proven only for other schema versions, and at 0 the provider's own upgrade recases the id"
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
