provider "registry.terraform.io/cloudflare/cloudflare" {
  version = "5.19.0"
}
