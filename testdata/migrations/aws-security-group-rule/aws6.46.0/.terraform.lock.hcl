# This file is maintained automatically by "terraform init".
# Manual edits may be lost in future updates.

provider "registry.terraform.io/hashicorp/aws" {
  version = "6.46.0"
  hashes = [
    "h1:klwmTRBWeBeTH1OGoiplNiRfz7zdQfTJUxxv4JTmsyA=",
  ]
}
