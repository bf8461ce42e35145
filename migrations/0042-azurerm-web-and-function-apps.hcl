migration "azurerm-web-and-function-apps" {
  revision = 2
  summary  = "The configuration has a Linux or Windows app, and the state an azurerm_app_service or azurerm_function_app"
  effect   = "lasting"
  phase    = "structure"
  subject  = "address"
  symptom  = "The plan destroys an azurerm_app_service or an azurerm_function_app, and creates its successor"
  errors   = ["no schema available for … while reading state", "Move Resource State Not Supported"]
  links    = ["https://github.com/hashicorp/terraform-provider-azurerm/issues/26605"]

  why = <<-EOT
    azurerm 5 drops azurerm_app_service and azurerm_function_app. The same objects are now an azurerm_linux_web_app, an
    azurerm_windows_web_app, an azurerm_linux_function_app or an azurerm_windows_function_app. The patch changes the
    type, and the next refresh reads the blocks whose form has changed.
  EOT

  caution = <<-EOT
    An app cannot change its operating system, so one that is configured for the other gets advice. If the state does
    not tell the operating system, check it in Azure: the app is then patched only when named.
  EOT

  proven = <<-EOT
    It rests on the provider's source, and no real provider has run it. It is suspected until `doctor` or --verify
    proves it in your directory.
  EOT

  next = (
    local.is_other_system
    ? "Declare it with the type for ${local.system}, or let Terraform create a new app."
    : "Run `terraform plan`: it should neither destroy nor create the app."
  )

  needs "configuration" {}

  locals {
    kind = resource.type == "azurerm_app_service" ? "web" : "function"
    system = (
      try(self.os_type, null) == "linux" || can(coalesce(self.site_config[0].linux_fx_version)) ? "linux" :
      local.kind == "function" || can(coalesce(self.site_config[0].windows_fx_version)) ? "windows" : null
    )
    is_other_system = local.system != null && !startswith(found.type, "azurerm_${local.system}_")

    # Version 1 and `serverFarms` came in 3.88.0. Every later release upgrades version 0 by itself.
    has_version_1 = version_in(provider.version, ">= 3.88.0")
    farms         = local.has_version_1 ? "serverFarms" : "serverfarms"
  }

  match {
    providers = ["hashicorp/azurerm"]
    types     = ["azurerm_app_service", "azurerm_function_app"]
  }

  retype {
    to   = ["azurerm_linux_${local.kind}_app", "azurerm_windows_${local.kind}_app"]
    same = { for key in ["name", "resource_group_name"] : key => self[key] if can(coalesce(self[key])) }
    set  = { service_plan_id = replace_regex(self.app_service_plan_id, "(?i)/Microsoft[.]Web/serverfarms/", "/Microsoft.Web/${local.farms}/") }

    schema_version = local.has_version_1 ? 1 : 0

    keep = [
      "id", "name", "resource_group_name", "location", "app_settings", "enabled", "https_only", "identity",
      "key_vault_reference_identity_id", "storage_account_access_key", "storage_account_name", "tags", "timeouts",
    ]
  }

  hold {
    when    = version_in(provider.version, "< 3.0.0")
    because = "azurerm ${provider.version} cannot read it as ${found.type}. Upgrade the provider to 3.0.0 or later first"
  }

  advise {
    when    = local.is_other_system
    because = "the app runs on ${local.system}, and the configuration declares ${found.address}"
  }

  suspect {
    when            = local.system == null
    because         = "the state does not tell whether the app runs on Linux or on Windows"
    only_when_named = true
  }

  suspect {
    because      = "no real provider has shown this patch to work"
    until_proven = true
  }

  test "a Linux app gets version 1 and the id of its plan" {
    provider_version = "3.88.0"

    verdict         = "suspected"
    config          = "resource \"azurerm_linux_web_app\" \"test\" {}"
    resources       = [{}]
    before          = { name = "a", app_service_plan_id = "/providers/Microsoft.Web/serverfarms/p", site_config = [{ linux_fx_version = "NODE|20" }] }
    after_resources = [{ type = "azurerm_linux_web_app" }]
    after_fields    = { schema_version = 1 }
    after           = { name = "a", service_plan_id = "/providers/Microsoft.Web/serverFarms/p" }
  }

  test "before 3.88.0, an app keeps version 0 and `serverfarms`" {
    provider_version = "3.87.0"
    config           = "resource \"azurerm_linux_web_app\" \"test\" {}"
    resources        = [{}]
    before           = { app_service_plan_id = "/Microsoft.Web/serverFarms/p", os_type = "linux" }
    after_resources  = [{ type = "azurerm_linux_web_app" }]
    after            = { service_plan_id = "/Microsoft.Web/serverfarms/p" }
  }

  test "so it does if the version is unknown" {
    config          = "resource \"azurerm_linux_web_app\" \"test\" {}"
    resources       = [{}]
    before          = { app_service_plan_id = "/Microsoft.Web/serverFarms/p", os_type = "linux" }
    after_resources = [{ type = "azurerm_linux_web_app" }]
    after           = { service_plan_id = "/Microsoft.Web/serverfarms/p" }
  }

  test "a Windows function is no Linux function" {
    next_contains = "the type for windows"
    config        = "resource \"azurerm_linux_function_app\" \"test\" {}"
    resources     = [{ type = "azurerm_function_app" }]
    before        = { name = "a", app_service_plan_id = "p", os_type = "" }
  }

  test "a Linux app is no Windows app" {
    next_contains = "the type for linux"
    config        = "resource \"azurerm_windows_web_app\" \"test\" {}"
    resources     = [{}]
    before        = { name = "a", app_service_plan_id = "p", site_config = [{ linux_fx_version = "NODE|20" }] }
  }

  test "another name is another app" {
    config    = "resource \"azurerm_linux_web_app\" \"test\" {\n  name = \"b\"\n}"
    resources = [{}]
    before    = { name = "a", app_service_plan_id = "p", site_config = [{ linux_fx_version = "NODE|20" }] }
  }

  test "an unknown system waits to be named" {
    named     = false
    verdict   = "suspected"
    config    = "resource \"azurerm_windows_web_app\" \"test\" {}"
    resources = [{}]
    before    = { name = "a", app_service_plan_id = "p", site_config = [{ linux_fx_version = "" }] }
  }

  test "a provider that is too old for the new type holds the patch back" {
    verdict          = "suspected"
    provider_version = "2.99.0"
    config           = "resource \"azurerm_linux_web_app\" \"test\" {}"
    resources        = [{}]
    before           = { app_service_plan_id = "/Microsoft.Web/serverFarms/p", os_type = "linux" }
  }
}
