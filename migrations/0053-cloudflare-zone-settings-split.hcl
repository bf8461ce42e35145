migration "cloudflare-zone-settings-split" {
  revision = 2
  summary  = "The configuration has single zone settings, and the state one override of them all"
  effect   = "lasting"
  phase    = "structure"
  subject  = "address"
  errors   = ["no schema available for … while reading state"]
  links    = ["https://github.com/cloudflare/terraform-provider-cloudflare/blob/main/docs/guides/version-5-migration.md"]

  why = <<-EOT
    cloudflare 5 drops cloudflare_zone_settings_override, and has one cloudflare_zone_setting for each setting. The patch
    forgets the override, and adds an entry for each setting that its module declares for the zone. The next refresh
    reads their values.
  EOT

  caution = <<-EOT
    Destroying the override restored the zone's first settings. The new type does not, and the record of those settings
    is lost. The setting zero_rtt is now called 0rtt, and universal_ssl is no zone setting any more: with either in the
    configuration, nothing is patched.
  EOT

  proven = <<-EOT
    It rests on the provider's source, and no real provider has run it. It is suspected until `doctor` or --verify
    proves it in your directory.
  EOT

  next = <<-EOT
    A destroy will no longer restore the zone's first settings. If you need them, save them first with
    `tfstate-fix show ADDRESS initial_settings`. Then patch, and run `terraform plan`.
  EOT

  needs "configuration" {}

  locals {
    setting = try(found.config.setting_id, null)
  }

  match {
    providers = ["cloudflare/cloudflare"]
    types     = ["cloudflare_zone_settings_override"]
  }

  retype {
    to    = "cloudflare_zone_setting"
    same  = { zone_id = try(self.zone_id, null) }
    split = true
    keep  = ["zone_id"]
    set   = { id = local.setting, setting_id = local.setting }

    # Every 5.x reads version 0 of this type, and only 5.19 and later read 500.
    schema_version = 0
  }

  hold {
    when    = version_in(provider.version, "< 5.0.0")
    because = "cloudflare ${provider.version} cannot read it as ${found.type}. Upgrade the provider to 5.0.0 or later first"
  }

  hold {
    when    = contains([null, "zero_rtt", "universal_ssl"], local.setting)
    because = "${found.address} names no setting of cloudflare 5. Write 0rtt for zero_rtt, and delete universal_ssl"
  }

  suspect {
    because      = "no real provider has shown this patch to work"
    until_proven = true
  }

  test "each setting of the zone gets an entry" {
    verdict       = "suspected"
    next_contains = "no longer restore"
    config        = <<-EOT
      resource "cloudflare_zone_setting" "all" {
        for_each   = { "0rtt" = "on", brotli = "on" }
        zone_id    = "z"
        setting_id = each.key
      }
      resource "cloudflare_zone_setting" "other" {
        zone_id    = "other"
        setting_id = "brotli"
      }
    EOT
    resources     = [{}]
    before        = { id = "z", zone_id = "z", initial_settings = [] }
    after_resources = [{
      type = "cloudflare_zone_setting", name = "all"
      instances = [
        { index_key = "0rtt", attributes = { id = "0rtt", setting_id = "0rtt", zone_id = "z" } },
        { index_key = "brotli", attributes = { id = "brotli", setting_id = "brotli", zone_id = "z" } },
      ]
    }]
  }

  test "an old name of a setting holds all back" {
    verdict   = "suspected"
    config    = "resource \"cloudflare_zone_setting\" \"a\" {\n  zone_id = \"z\"\n  setting_id = \"zero_rtt\"\n}\nresource \"cloudflare_zone_setting\" \"b\" {\n  zone_id = \"z\"\n  setting_id = \"brotli\"\n}"
    resources = [{}]
    before    = { id = "z", zone_id = "z" }
  }

  test "the settings of another zone are not its successors" {
    config    = "resource \"cloudflare_zone_setting\" \"test\" {\n  zone_id = \"other\"\n  setting_id = \"brotli\"\n}"
    resources = [{}]
    before    = { id = "z", zone_id = "z" }
  }

  test "with two zones, only a plan can tell whose a setting is" {
    verdict   = "suspected"
    config    = "resource \"cloudflare_zone_setting\" \"a\" {\n  zone_id = cloudflare_zone.a.id\n  setting_id = \"brotli\"\n}"
    before    = { id = "z", zone_id = "z" }
    resources = [{ name = "a" }, { name = "b" }]
  }

  test "a provider that is too old for the new type holds the patch back" {
    verdict          = "suspected"
    provider_version = "4.52.0"
    config           = "resource \"cloudflare_zone_setting\" \"test\" {\n  zone_id = \"z\"\n  setting_id = \"brotli\"\n}"
    resources        = [{}]
    before           = { id = "z", zone_id = "z" }
  }
}
