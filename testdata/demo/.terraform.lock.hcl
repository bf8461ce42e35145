provider "registry.terraform.io/hashicorp/azurerm" {
  version = "3.67.0"
}

provider "registry.terraform.io/hashicorp/google" {
  version = "3.51.0"
}
