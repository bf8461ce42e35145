provider "registry.terraform.io/integrations/github" {
  version = "6.7.0"
}
