migration "azurerm-create-only-inputs" {
  revision = 1
  summary  = "An imported server or machine would be replaced for an input that Azure never returns"
  effect   = "lasting"
  phase    = "values"
  symptom  = "create_mode or custom_data forces a replacement after an import"
  links    = ["https://github.com/hashicorp/terraform-provider-azurerm/issues/7234"]

  why = <<-EOT
    An import leaves the create_mode of an azurerm_mysql_flexible_server empty, and the custom_data of an
    azurerm_linux_virtual_machine. Each forces a replacement. The patch stores the planned value.
  EOT

  caution = <<-EOT
    A mode that restores or replicates may be meant to make a new server, so only "Default" is stored. custom_data may
    have been added in order to rebuild the machine. Nothing can tell, so it is patched only when named. A value that is
    stored already is never changed.
  EOT

  proven = <<-EOT
    It rests on the provider's source, and no real provider has run it. A server is suspected until `doctor` or
    --verify proves it in your directory.
  EOT

  next = "Run `terraform plan`: it should keep the object."

  locals {
    input    = resource.type == "azurerm_mysql_flexible_server" ? "create_mode" : "custom_data"
    is_empty = !can(coalesce(self[local.input]))
  }

  needs "plan" {
    when = local.is_empty && known(config) && contains(keys(config), local.input) && (!known(config[local.input]) || config[local.input] != null)
  }

  match {
    providers = ["hashicorp/azurerm"]
    types     = ["azurerm_mysql_flexible_server", "azurerm_linux_virtual_machine"]
    when      = known(plan) && contains(plan.replace_paths, local.input) && local.is_empty
  }

  edit {
    at   = [create_mode, custom_data]
    when = key == local.input
    set  = planned
  }

  rule_out {
    when    = plan.is_forced || length(plan.replace_paths) > 1
    because = "the plan has another cause to replace it"
  }

  rule_out {
    when    = key == "create_mode" && planned != "Default"
    because = "this mode may be meant to make a new server"
  }

  suspect {
    when            = key == "custom_data"
    because         = "custom_data that was added to rebuild the machine looks the same"
    only_when_named = true
  }

  suspect {
    because      = "no real provider has shown this patch to work"
    until_proven = true
  }

  test "the default mode is stored" {
    verdict = "suspected"
    plan    = { replace_paths = [["create_mode"]], after = { create_mode = "Default" } }
    before  = { create_mode = null }
    after   = { create_mode = "Default" }
  }

  test "a restore makes a new server" {
    plan   = { replace_paths = [["create_mode"]], after = { create_mode = "PointInTimeRestore" } }
    before = { create_mode = "" }
  }

  test "so does a replica" {
    plan   = { replace_paths = [["create_mode"]], after = { create_mode = "Replica" } }
    before = { create_mode = null }
  }

  test "custom_data is stored with its mark" {
    type         = "azurerm_linux_virtual_machine"
    plan         = { replace_paths = [["custom_data"]], after = { custom_data = "YQ==" }, after_sensitive = { custom_data = true } }
    before       = { custom_data = null }
    after        = { custom_data = "YQ==" }
    fields       = { sensitive_attributes = [] }
    after_fields = { sensitive_attributes = [[{ type = "get_attr", value = "custom_data" }]] }
  }

  test "but only when named" {
    named   = false
    verdict = "suspected"
    type    = "azurerm_linux_virtual_machine"
    plan    = { replace_paths = [["custom_data"]], after = { custom_data = "YQ==" } }
    before  = { custom_data = null }
  }

  test "changed custom_data rebuilds the machine" {
    type   = "azurerm_linux_virtual_machine"
    plan   = { replace_paths = [["custom_data"]], after = { custom_data = "YQ==" } }
    before = { custom_data = "Yg==" }
  }

  test "it is replaced anyway" {
    plan   = { replace_paths = [["create_mode"], ["name"]], after = { create_mode = "Default" } }
    before = { create_mode = null }
  }
}
