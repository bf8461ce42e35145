provider "registry.terraform.io/hashicorp/google" {
  version = "6.0.0"
}
