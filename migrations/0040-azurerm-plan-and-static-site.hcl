migration "azurerm-plan-and-static-site" {
  revision = 2
  summary  = "The configuration has azurerm_service_plan or azurerm_static_web_app, and the state the old type"
  effect   = "lasting"
  phase    = "structure"
  subject  = "address"
  symptom  = "The plan destroys an azurerm_app_service_plan or an azurerm_static_site, and creates its successor"
  errors   = ["no schema available for … while reading state", "Move Resource State Not Supported"]

  links = [
    "https://github.com/hashicorp/terraform-provider-azurerm/blob/main/website/docs/guides/5.0-upgrade-guide.html.markdown",
    "https://github.com/hashicorp/terraform-provider-azurerm/issues/16055",
  ]

  why = <<-EOT
    azurerm 5 drops azurerm_app_service_plan and azurerm_static_site. The same objects are now an azurerm_service_plan
    and an azurerm_static_web_app, and the provider refuses a `moved` block. The patch changes the type, and gives the
    attributes their new names.
  EOT

  caution = <<-EOT
    With another name, group or system, the configuration means another object, and there is no finding. From azurerm
    3.88.0 on, the id of a plan needs `serverFarms`, so the patch recases that too. For an older or unknown version, it
    writes the older form, which a newer provider upgrades.
  EOT

  proven = <<-EOT
    With azurerm 4.74.0 against a mock of Azure, the plan destroys both objects before the patch, and has no change
    after it. No build of azurerm 5 has been run.
  EOT

  next = "Run `terraform plan`: it should neither destroy nor create the object."

  needs "configuration" {}

  locals {
    names = { for key in ["name", "resource_group_name"] : key => self[key] if can(coalesce(self[key])) }
    is_plan = resource.type == "azurerm_app_service_plan"
    os_type = try(self.reserved, false) == true ? "Linux" : try(self.is_xenon, false) == true ? "WindowsContainer" : "Windows"

    first_version = local.is_plan ? "3.0.0" : "3.95.0"

    # Version 1 and `serverFarms` came in 3.88.0. Every later release upgrades version 0 by itself.
    has_version_1 = version_in(provider.version, ">= 3.88.0")
    farms         = local.has_version_1 ? "serverFarms" : "serverfarms"
  }

  match {
    providers = ["hashicorp/azurerm"]
    types     = ["azurerm_app_service_plan", "azurerm_static_site"]
  }

  retype {
    to             = local.is_plan ? "azurerm_service_plan" : "azurerm_static_web_app"
    same           = merge(local.names, local.is_plan ? { os_type = local.os_type } : {})
    schema_version = local.is_plan && local.has_version_1 ? 1 : 0
    drop           = ["is_xenon", "maximum_number_of_workers", "per_site_scaling", "sku", "zone_redundant"]

    set = !local.is_plan ? {} : {
      id                       = replace_regex(self.id, "(?i)/providers/Microsoft[.]Web/serverfarms/", "/providers/Microsoft.Web/${local.farms}/")
      os_type                  = local.os_type
      per_site_scaling_enabled = try(self.per_site_scaling, null)
      sku_name                 = try(self.sku[0].size, null)
      worker_count             = try(self.sku[0].capacity, null)
      zone_balancing_enabled   = try(self.zone_redundant, null)
    }
  }

  hold {
    when    = version_in(provider.version, "< ${local.first_version}")
    because = "azurerm ${provider.version} cannot read it as ${found.type}. Upgrade the provider to ${local.first_version} or later first"
  }

  confirm {
    because = "the configuration declares it as ${found.address}"
  }

  test "a plan gets its new attributes, and its id is recased" {
    provider_version = "3.88.0"

    verdict   = "confirmed"
    config    = "resource \"azurerm_service_plan\" \"test\" {\n  name = \"serverfarms\"\n}"
    resources = [{}]
    before = {
      id  = "/subscriptions/s/resourceGroups/g/providers/Microsoft.Web/serverfarms/serverfarms", name = "serverfarms"
      sku = [{ size = "B1", capacity = 2 }], reserved = true, per_site_scaling = false, zone_redundant = false
    }
    after_resources = [{ type = "azurerm_service_plan" }]
    after_fields    = { schema_version = 1 }
    after = {
      id       = "/subscriptions/s/resourceGroups/g/providers/Microsoft.Web/serverFarms/serverfarms", name = "serverfarms"
      sku_name = "B1", worker_count = 2, os_type = "Linux", reserved = true, per_site_scaling_enabled = false, zone_balancing_enabled = false
    }
  }

  test "before 3.88.0, a plan keeps version 0 and `serverfarms`" {
    provider_version = "3.87.0"
    config           = "resource \"azurerm_service_plan\" \"test\" {}"
    resources        = [{}]
    before           = { id = "/providers/Microsoft.Web/serverFarms/p" }
    after_resources  = [{ type = "azurerm_service_plan" }]
    after            = { id = "/providers/Microsoft.Web/serverfarms/p", os_type = "Windows", per_site_scaling_enabled = null, sku_name = null, worker_count = null, zone_balancing_enabled = null }
  }

  test "so it does if the version is unknown" {
    config          = "resource \"azurerm_service_plan\" \"test\" {}"
    resources       = [{}]
    before          = { id = "/providers/Microsoft.Web/serverFarms/p" }
    after_resources = [{ type = "azurerm_service_plan" }]
    after           = { id = "/providers/Microsoft.Web/serverfarms/p", os_type = "Windows", per_site_scaling_enabled = null, sku_name = null, worker_count = null, zone_balancing_enabled = null }
  }

  test "a static site keeps every attribute" {
    config          = "resource \"azurerm_static_web_app\" \"test\" {}"
    before          = { name = "docs", sku_tier = "Free" }
    resources       = [{ type = "azurerm_static_site" }]
    after_resources = [{ type = "azurerm_static_web_app" }]
  }

  test "another name is another object" {
    config    = "resource \"azurerm_static_web_app\" \"test\" {\n  name = \"blog\"\n}"
    before    = { name = "docs" }
    resources = [{ type = "azurerm_static_site" }]
  }

  test "so is another resource group" {
    config    = "resource \"azurerm_static_web_app\" \"test\" {\n  resource_group_name = \"dev\"\n}"
    before    = { name = "docs", resource_group_name = "prod" }
    resources = [{ type = "azurerm_static_site" }]
  }

  test "a provider that is too old for the new type holds the patch back" {
    verdict          = "confirmed"
    provider_version = "3.94.0"
    config           = "resource \"azurerm_static_web_app\" \"test\" {}"
    resources        = [{ type = "azurerm_static_site" }]
  }
}
