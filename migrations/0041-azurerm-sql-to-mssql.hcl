migration "azurerm-sql-to-mssql" {
  revision = 2
  summary  = "The configuration has an azurerm_mssql type, and the state the azurerm_sql one"
  effect   = "lasting"
  phase    = "structure"
  subject  = "address"
  errors   = ["no schema available for … while reading state", "Move Resource State Not Supported"]
  links    = ["https://github.com/hashicorp/terraform-provider-azurerm/blob/main/website/docs/guides/4.0-upgrade-guide.html.markdown"]

  why = <<-EOT
    azurerm 4 drops azurerm_sql_server, azurerm_sql_database and azurerm_sql_firewall_rule, and cannot plan a state that
    has them. The same objects are now an azurerm_mssql_server, an azurerm_mssql_database and an
    azurerm_mssql_firewall_rule. The patch changes the type, and keeps the server's password, which Azure never returns.
  EOT

  caution = <<-EOT
    An azurerm_sql_active_directory_administrator has become a block of the server, so it is not retyped: forget it
    with `tfstate-fix rm`. A database that was made as a NonReadableSecondary gets advice, as the new type lacks that mode.
  EOT

  proven = <<-EOT
    With azurerm 4.74.0 against a mock of Azure, a firewall rule stops the plan, which has no change after the patch.
    The server and the database rest on the provider's source, so they are suspected until `doctor` or --verify proves
    them in your directory.
  EOT

  next = (
    local.create_mode == "NonReadableSecondary"
    ? "Forget it with `tfstate-fix rm`, and import it as an azurerm_mssql_database."
    : "Run `terraform plan`: it should neither destroy nor create the object."
  )

  needs "configuration" {}

  locals {
    names = { for key in ["name", "resource_group_name"] : key => self[key] if can(coalesce(self[key])) }
    kind      = trimprefix(resource.type, "azurerm_sql_")
    server_id = replace_regex(self.id, "(?i)/(databases|firewallRules)/[^/]+$", "")

    first_version = { server = "2.9.0", database = "2.57.0", firewall_rule = "2.52.0" }[local.kind]

    # Azure never returns it, and a change replaces the database.
    create_mode = try(coalesce(self.create_mode), "Default")

    keep = {
      firewall_rule = ["end_ip_address", "start_ip_address"]
      database      = ["collation", "read_scale", "restore_point_in_time", "tags", "zone_redundant"]
      server = [
        "administrator_login", "administrator_login_password", "connection_policy", "fully_qualified_domain_name",
        "identity", "location", "resource_group_name", "tags", "version",
      ]
    }
  }

  match {
    providers = ["hashicorp/azurerm"]
    types     = ["azurerm_sql_server", "azurerm_sql_database", "azurerm_sql_firewall_rule"]
  }

  retype {
    to             = "azurerm_mssql_${local.kind}"
    same           = merge(local.names, local.kind == "server" ? {} : { server_id = local.server_id })
    schema_version = local.kind == "database" ? 1 : 0
    keep           = concat(["id", "name", "timeouts"], local.keep[local.kind])

    # The new database has these names too, with other meanings.
    drop = ["import", "max_size_gb", "threat_detection_policy"]

    set = local.kind == "server" ? {} : merge({ server_id = local.server_id }, local.kind != "database" ? {} : {
      create_mode                 = try(coalesce(found.config.create_mode), local.create_mode)
      creation_source_database_id = try(self.source_database_id, null)
    })
  }

  hold {
    when    = version_in(provider.version, "< ${local.first_version}")
    because = "azurerm ${provider.version} cannot read it as ${found.type}. Upgrade the provider to ${local.first_version} or later first"
  }

  advise {
    when    = local.create_mode == "NonReadableSecondary"
    because = "the new type has no create_mode NonReadableSecondary"
  }

  confirm {
    because = "the configuration declares it as ${found.address}"
  }

  suspect {
    when         = local.kind != "firewall_rule"
    because      = "no real provider has shown this patch to work for a ${local.kind}"
    until_proven = true
  }

  test "a firewall rule gets the id of its server" {
    verdict         = "confirmed"
    config          = "resource \"azurerm_mssql_firewall_rule\" \"test\" {}"
    resources       = [{ type = "azurerm_sql_firewall_rule" }]
    before          = { id = "/subscriptions/s/resourceGroups/g/providers/Microsoft.Sql/servers/a/firewallRules/b", server_name = "a" }
    after_resources = [{ type = "azurerm_mssql_firewall_rule" }]
    after = {
      id        = "/subscriptions/s/resourceGroups/g/providers/Microsoft.Sql/servers/a/firewallRules/b"
      server_id = "/subscriptions/s/resourceGroups/g/providers/Microsoft.Sql/servers/a"
    }
  }

  test "a server keeps its password" {
    verdict         = "suspected"
    config          = "resource \"azurerm_mssql_server\" \"test\" {}"
    resources       = [{}]
    before          = { name = "a", administrator_login_password = "example", threat_detection_policy = [] }
    after_resources = [{ type = "azurerm_mssql_server" }]
    after           = { name = "a", administrator_login_password = "example" }
  }

  test "a database gets the configured create_mode" {
    verdict         = "suspected"
    config          = "resource \"azurerm_mssql_database\" \"test\" {\n  create_mode = \"Secondary\"\n}"
    resources       = [{ type = "azurerm_sql_database" }]
    before          = { id = "/servers/a/databases/b", create_mode = "OnlineSecondary", source_database_id = "/servers/c/databases/b", max_size_gb = "2" }
    after_resources = [{ type = "azurerm_mssql_database" }]
    after_fields    = { schema_version = 1 }
    after = {
      id = "/servers/a/databases/b", create_mode = "Secondary", creation_source_database_id = "/servers/c/databases/b", server_id = "/servers/a"
    }
  }

  test "or else the default" {
    config          = "resource \"azurerm_mssql_database\" \"test\" {}"
    resources       = [{ type = "azurerm_sql_database" }]
    before          = { id = "/servers/a/databases/b", create_mode = null }
    after_resources = [{ type = "azurerm_mssql_database" }]
    after_fields    = { schema_version = 1 }
    after           = { id = "/servers/a/databases/b", create_mode = "Default", creation_source_database_id = null, server_id = "/servers/a" }
  }

  test "a mode that the new type lacks needs an import" {
    next_contains = "import it"
    config        = "resource \"azurerm_mssql_database\" \"test\" {}"
    resources     = [{ type = "azurerm_sql_database" }]
    before        = { id = "/servers/a/databases/b", create_mode = "NonReadableSecondary" }
  }

  test "the administrator is no object of its own" {
    config    = "resource \"azurerm_mssql_server\" \"test\" {}"
    resources = [{ type = "azurerm_sql_active_directory_administrator" }]
  }

  test "a rule of another server is another rule" {
    config    = "resource \"azurerm_mssql_firewall_rule\" \"test\" {\n  server_id = \"/servers/dev\"\n}"
    before    = { id = "/servers/prod/firewallRules/b" }
    resources = [{ type = "azurerm_sql_firewall_rule" }]
  }

  test "a provider that is too old for the new type holds the patch back" {
    verdict          = "confirmed"
    provider_version = "2.51.0"
    config           = "resource \"azurerm_mssql_firewall_rule\" \"test\" {}"
    resources        = [{ type = "azurerm_sql_firewall_rule" }]
    before           = { id = "/servers/s/firewallRules/r" }
  }
}
