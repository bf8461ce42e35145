provider "registry.terraform.io/hashicorp/azurerm" {
  version = "4.74.0"
}
