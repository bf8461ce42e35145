provider "registry.terraform.io/cloudflare/cloudflare" {
  version = "5.22.0"
}
