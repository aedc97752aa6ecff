"""Everything private. The public modules re-export what users may rely on."""
