migration "azuread-own-provider" {
  revision = 1
  summary  = "The configuration has an azuread type, and the state its forerunner in azurerm"
  effect   = "lasting"
  phase    = "structure"
  subject  = "address"
  errors   = ["no schema available for … while reading state"]
  links    = ["https://github.com/hashicorp/terraform-provider-azurerm/issues/2632"]

  why = <<-EOT
    The Azure Active Directory resources have left azurerm for the provider azuread, and have lost the first word of their
    types. The patch changes the type and the provider together, and the dependencies follow.
  EOT

  caution = "The entry is as the first releases of azuread stored it. A later release has to upgrade it, which only a plan shows."

  proven = <<-EOT
    It rests on a public report, and no real provider has run it. It is suspected until `doctor` or --verify proves it in
    your directory.
  EOT

  next = "Run `terraform plan`: it should neither destroy nor create the object."

  needs "configuration" {}

  match {
    providers = ["hashicorp/azurerm"]
    types     = ["azurerm_azuread_application", "azurerm_azuread_service_principal", "azurerm_azuread_service_principal_password"]
  }

  retype {
    to       = trimprefix(resource.type, "azurerm_")
    provider = "hashicorp/azuread"
  }

  suspect {
    because      = "no real provider has shown this patch to work"
    until_proven = true
  }

  test "the type and the provider change together" {
    verdict         = "suspected"
    config          = "resource \"azuread_application\" \"test\" {}"
    resources       = [{}]
    before          = { id = "1", name = "app" }
    after_resources = [{ type = "azuread_application", provider = "provider[\"registry.terraform.io/hashicorp/azuread\"]" }]
  }

  test "the configuration still has the old type" {
    config    = "resource \"azurerm_azuread_application\" \"test\" {}"
    resources = [{}]
    before    = { id = "1", name = "app" }
  }
}
