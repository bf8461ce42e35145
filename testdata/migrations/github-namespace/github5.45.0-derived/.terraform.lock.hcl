# This file is maintained automatically by "terraform init".
# Manual edits may be lost in future updates.

provider "registry.terraform.io/integrations/github" {
  version = "5.45.0"
  hashes = [
    "h1:l0trCr/KVPDRctKd9+2PyKc602fjejn+gKgXqdgfFlo=",
  ]
}
