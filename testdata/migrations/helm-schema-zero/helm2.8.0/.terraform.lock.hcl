# This file is maintained automatically by "terraform init".
# Manual edits may be lost in future updates.

provider "registry.terraform.io/hashicorp/helm" {
  version = "3.1.1"
  hashes = [
    "h1:lTUoxmjvluHENiZalFarcFMMDJxB57YEf2s9L6KNd90=",
  ]
}
