# This file is maintained automatically by "terraform init".
# Manual edits may be lost in future updates.

provider "registry.terraform.io/hashicorp/aws" {
  version     = "4.67.0"
  constraints = "4.67.0"
  hashes = [
    "h1:DFcflsNIWEiuTb9BAguoduOVea0C9Hj5jsobpRfH6j4=",
  ]
}
