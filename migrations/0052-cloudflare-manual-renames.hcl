migration "cloudflare-manual-renames" {
  revision = 2
  summary  = "The configuration has a type of cloudflare 5, and the state its name in version 4"
  effect   = "lasting"
  phase    = "structure"
  subject  = "address"
  errors   = ["no schema available for … while reading state", "Unable to Move Resource State"]
  links    = ["https://github.com/cloudflare/terraform-provider-cloudflare/blob/main/docs/guides/version-5-migration.md"]

  why = <<-EOT
    cloudflare 5 renames many types, and takes a `moved` block for most. It takes none that leads to a
    cloudflare_zero_trust_dns_location, a cloudflare_zero_trust_access_tag, a
    cloudflare_zero_trust_gateway_proxy_endpoint or a cloudflare_zero_trust_access_custom_page. The patch changes the
    type, and keeps the attributes by which the provider finds the object.
  EOT

  caution = <<-EOT
    The new types belong to an account, so an object without an account_id gets advice. So does a cloudflare_record,
    for which a `moved` block to cloudflare_dns_record works and converts the attributes.
  EOT

  proven = <<-EOT
    It rests on the provider's source, and no real provider has run it. It is suspected until `doctor` or --verify
    proves it in your directory.
  EOT

  next = (
    local.is_record
    ? "Write a `moved` block from ${resource.address} to ${found.address}, and plan with cloudflare 5.19.0 or later."
    : local.has_account
    ? "Run `terraform plan`: it should neither destroy nor create the object."
    : "Forget it with `tfstate-fix rm`, and import it as ${found.address}."
  )

  needs "configuration" {}

  locals {
    is_record = resource.type == "cloudflare_record"

    # From 4.40.0 until 5, the new types are other names for the old ones, so every attribute fits.
    is_alias = version_in(provider.version, "< 5.0.0")

    has_account = local.is_alias || can(coalesce(self.account_id))

    new = {
      cloudflare_access_custom_page   = { type = "zero_trust_access_custom_page", keep = ["custom_html", "type"] }
      cloudflare_access_tag           = { type = "zero_trust_access_tag", keep = [] }
      cloudflare_record               = { type = "dns_record", keep = [] }
      cloudflare_teams_location       = { type = "zero_trust_dns_location", keep = ["client_default", "doh_subdomain", "ecs_support", "ip", "ipv4_destination"] }
      cloudflare_teams_proxy_endpoint = { type = "zero_trust_gateway_proxy_endpoint", keep = ["ips", "subdomain"] }
    }[resource.type]
  }

  match {
    providers = ["cloudflare/cloudflare"]
    types = [
      "cloudflare_teams_location", "cloudflare_access_custom_page", "cloudflare_access_tag",
      "cloudflare_teams_proxy_endpoint", "cloudflare_record",
    ]
  }

  retype {
    to   = "cloudflare_${local.new.type}"
    same = local.is_record ? {} : { name = try(self.name, null) }
    keep = local.is_alias ? keys(self) : concat(["id", "account_id", "name"], local.new.keep)
    drop = local.is_alias ? [] : ["endpoints"]
    set  = resource.type == "cloudflare_access_custom_page" && !local.is_alias ? { uid = self.id } : {}

    # Every 5.x reads version 0 of these types, and only 5.19 and later read 500.
    schema_version = 0
  }

  hold {
    when    = !local.is_record && version_in(provider.version, "< 4.40.0")
    because = "cloudflare ${provider.version} cannot read it as ${found.type}. Upgrade the provider to 4.40.0 or later first"
  }

  rule_out {
    when    = local.is_record && found.is_moved && !version_in(provider.version, "< 5.17.0")
    because = "the provider follows the `moved` block"
  }

  advise {
    when    = local.is_record
    because = "a `moved` block does this, and lets the provider convert the attributes"
  }

  advise {
    when    = !local.has_account
    because = "the state has no account_id, by which the new type finds the object"
  }

  suspect {
    because      = "no real provider has shown this patch to work"
    until_proven = true
  }

  test "a location keeps what the provider looks up" {
    verdict         = "suspected"
    config          = "resource \"cloudflare_zero_trust_dns_location\" \"test\" {}"
    resources       = [{}]
    before          = { id = "1", account_id = "a", name = "office", endpoints = [], anonymized_logs_enabled = false }
    after_resources = [{ type = "cloudflare_zero_trust_dns_location" }]
    after           = { id = "1", account_id = "a", name = "office" }
  }

  test "in version 4, every attribute stays" {
    provider_version = "4.40.0"
    config           = "resource \"cloudflare_zero_trust_dns_location\" \"test\" {}"
    resources        = [{}]
    before           = { id = "1", account_id = "a", endpoints = [], anonymized_logs_enabled = false }
    after_resources  = [{ type = "cloudflare_zero_trust_dns_location" }]
  }

  test "a custom page gets its uid" {
    config          = "resource \"cloudflare_zero_trust_access_custom_page\" \"test\" {}"
    resources       = [{ type = "cloudflare_access_custom_page" }]
    before          = { id = "1", account_id = "a", app_count = 0 }
    after_resources = [{ type = "cloudflare_zero_trust_access_custom_page" }]
    after           = { id = "1", account_id = "a", uid = "1" }
  }

  test "a tag of a zone needs an import" {
    next_contains = "import it"
    config        = "resource \"cloudflare_zero_trust_access_tag\" \"test\" {}"
    resources     = [{ type = "cloudflare_access_tag" }]
    before        = { id = "a", name = "a", account_id = null, zone_id = "z" }
  }

  test "a record needs a moved block" {
    next_contains = "from cloudflare_record.test to cloudflare_dns_record.test"
    config        = "resource \"cloudflare_dns_record\" \"test\" {}"
    resources     = [{ type = "cloudflare_record" }]
  }

  test "and with one it needs nothing" {
    config    = "resource \"cloudflare_dns_record\" \"test\" {}\nmoved {\n  from = cloudflare_record.test\n  to = cloudflare_dns_record.test\n}"
    resources = [{ type = "cloudflare_record" }]
  }

  test "a provider that is too old for the new type holds the patch back" {
    verdict          = "suspected"
    provider_version = "4.39.0"
    config           = "resource \"cloudflare_zero_trust_dns_location\" \"test\" {}"
    resources        = [{}]
    before           = { id = "1", account_id = "a" }
  }
}
