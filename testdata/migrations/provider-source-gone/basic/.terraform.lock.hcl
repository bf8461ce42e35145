provider "registry.terraform.io/hashicorp/random" {
  version = "3.9.0"
}
