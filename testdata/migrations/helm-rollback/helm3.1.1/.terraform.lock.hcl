# This file is maintained automatically by "terraform init".
# Manual edits may be lost in future updates.

provider "registry.terraform.io/hashicorp/helm" {
  version = "2.17.0"
  hashes = [
    "h1:ZzrbI65ReYDtIyjBQ6kq9OJAfwbCMUz506p4sWG68Ro=",
  ]
}
