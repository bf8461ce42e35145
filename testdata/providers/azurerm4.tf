provider "azurerm" {
  features {}
}

variable "days" { default = [] }
variable "spot_pools" { default = 0 }

resource "azurerm_kubernetes_cluster" "k8s" {
  name                = "demo"
  location            = "westeurope"
  resource_group_name = "demo-rg"
  dns_prefix          = "demo"

  default_node_pool {
    name       = "default"
    node_count = 2
    vm_size    = "Standard_F4s_v2"
    upgrade_settings {
      max_surge = "10%"
    }
  }

  service_principal {
    client_id     = "11111111-1111-1111-1111-111111111111"
    client_secret = "FAKE-sp-secret-0000"
  }

  dynamic "maintenance_window_node_os" {
    for_each = var.days
    content {
      frequency   = "Weekly"
      interval    = 1
      duration    = 4
      day_of_week = maintenance_window_node_os.value
      start_time  = "15:00"
      utc_offset  = "+00:00"
    }
  }
}

resource "azurerm_kubernetes_cluster_node_pool" "spot" {
  count                 = var.spot_pools
  name                  = "spot"
  kubernetes_cluster_id = azurerm_kubernetes_cluster.k8s.id
  vm_size               = "Standard_D16s_v3"
  priority              = "Spot"
  eviction_policy       = "Delete"
  node_count            = 1
  node_taints           = ["kubernetes.azure.com/scalesetpriority=spot:NoSchedule"]
  node_labels           = { "kubernetes.azure.com/scalesetpriority" = "spot" }
}
