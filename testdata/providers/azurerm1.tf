provider "azurerm" {}

resource "azurerm_kubernetes_cluster" "k8s" {
  name                = "demo"
  location            = "westeurope"
  resource_group_name = "demo-rg"
  dns_prefix          = "demo"

  agent_pool_profile {
    name            = "default"
    count           = 2
    vm_size         = "Standard_F4s_v2"
    os_type         = "Linux"
    os_disk_size_gb = 30
  }

  service_principal {
    client_id     = "11111111-1111-1111-1111-111111111111"
    client_secret = "FAKE-sp-secret-0000"
  }
}
