resource "azurerm_app_service_plan" "web" {
  name                = "web"
  location            = "westeurope"
  resource_group_name = "demo-rg"
  kind                = "Linux"
  reserved            = true

  sku {
    tier     = "Basic"
    size     = "B1"
    capacity = 1
  }
}

resource "azurerm_static_site" "docs" {
  name                = "docs"
  location            = "westeurope"
  resource_group_name = "demo-rg"
}
