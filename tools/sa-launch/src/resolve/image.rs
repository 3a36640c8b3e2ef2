//! Recognizes an image among the `-i` files, and checks it against the limits of model providers.

use imagesize::{ImageSize, ImageType};
use sa_store::InputImage;

/// 5 MB in base64, which is the lowest limit among the providers.
const MAX_IMAGE_BYTES: usize = 3_750_000;
/// In base64, this leaves about 5 MB for text in a request of 32 MB.
const MAX_TOTAL_BYTES: usize = 20_000_000;
const MAX_SIDE_PIXELS: usize = 8000;

#[derive(Debug, thiserror::Error)]
pub enum ImageError {
    #[error(
        "the image {path} has {byte_count} bytes, and the limit is {MAX_IMAGE_BYTES}; scale it down"
    )]
    TooLarge { path: String, byte_count: usize },
    #[error(
        "the image {path} has {width}x{height} pixels, and the limit is 1 to {MAX_SIDE_PIXELS} on each side; scale it"
    )]
    InvalidDimensions { path: String, width: usize, height: usize },
    #[error("the image {path} is truncated or corrupt")]
    Corrupt { path: String },
    #[error(
        "with {path}, the images exceed the limit of {MAX_TOTAL_BYTES} bytes; split them into several runs"
    )]
    TotalTooLarge { path: String },
    #[error("{path} is an image, and an external runner takes only text; remove it from -i")]
    ExternalRunner { path: String },
}

impl From<ImageError> for sa_cli::Error {
    fn from(error: ImageError) -> Self {
        Self::new_usage(error)
    }
}

/// An image with the content that the run's directory receives.
pub struct ImageFile {
    pub image: InputImage,
    pub content: Vec<u8>,
}

/// Returns `None` unless `content` is a PNG, JPEG, GIF or WebP image.
pub fn detect_media_type(content: &[u8]) -> Option<&'static str> {
    let media_type = match imagesize::image_type(content).ok()? {
        ImageType::Gif => "image/gif",
        ImageType::Jpeg => "image/jpeg",
        ImageType::Png => "image/png",
        ImageType::Webp => "image/webp",
        _ => return None,
    };
    // Text can start with a signature such as `GIF8`.
    content.contains(&0).then_some(media_type)
}

/// Checks the image `content` from `path`, and appends it to `files`.
pub fn add_image(
    files: &mut Vec<ImageFile>,
    path: &str,
    media_type: &str,
    content: Vec<u8>,
) -> Result<(), ImageError> {
    let path = path.to_owned();
    if content.len() > MAX_IMAGE_BYTES {
        return Err(ImageError::TooLarge { path, byte_count: content.len() });
    }
    let Ok(ImageSize { width, height }) = imagesize::blob_size(&content) else {
        return Err(ImageError::Corrupt { path });
    };
    if width.min(height) == 0 || width.max(height) > MAX_SIDE_PIXELS {
        return Err(ImageError::InvalidDimensions { path, width, height });
    }
    let previous_bytes: usize = files.iter().map(|file| file.content.len()).sum();
    if previous_bytes + content.len() > MAX_TOTAL_BYTES {
        return Err(ImageError::TotalTooLarge { path });
    }

    files.push(ImageFile { image: InputImage::from_content(media_type, &content), content });
    Ok(())
}
